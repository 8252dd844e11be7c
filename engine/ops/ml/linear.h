// Products of rows of features with fixed vectors.
#pragma once

#include "kernels/matmul/gemm.h"
#include "ops/ml/predictor.h"

namespace onnxrun::ml {

class DotProducts {
 public:
  // `values` holds `count` vectors end to end. `name` is their attribute's.
  DotProducts(const std::vector<float>& values, int64_t count, std::string_view name);

  // Fills `products`, which is [rows, count].
  void operator()(const Batch& batch, float* products) const;

 private:
  std::shared_ptr<Block> memory_;
  kernels::PackedMatrix matrix_;
};

// The length of each of the `count` vectors that an attribute holds.
int64_t vector_length(const std::vector<float>& values, int64_t count, std::string_view name);

// `intercepts` is empty, or has a value for each of the scores.
Predictor linear_regressor(const std::vector<float>& coefficients, std::vector<float> intercepts,
                           int64_t scores);
Predictor linear_classifier(std::vector<float> coefficients, std::vector<float> intercepts,
                            const Tensor& labels);

}  // namespace onnxrun::ml
