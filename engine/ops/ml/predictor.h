// What trees, linear models and support-vector machines share: rows of features go in, a batch at a time, and
// come out as scores and perhaps a label.
#pragma once

#include <functional>
#include <span>

#include "ops/op.h"

namespace onnxrun::ml {

// In the order of the specification's numbers.
enum class Transform { None, Softmax, Logistic, SoftmaxZero, Probit };

Transform read_transform(OpContext& op);

struct Batch {
  static constexpr int64_t kMostRows = 64;

  const std::byte* features;  // [rows, width], of the predictor's feature_type
  int64_t rows;
  int64_t width;
  double* scores;    // [rows, columns]
  int64_t* classes;  // for each row, the position of its label
  std::byte* scratch;
};

struct Predictor {
  std::string name;
  DataType feature_type = DataType::Float32;
  int64_t features = 0;
  bool takes_more_features = false;
  int64_t columns = 0;
  DataType score_type = DataType::Float32;  // or Float64
  Transform transform = Transform::None;
  Tensor labels;  // None unless it is a classifier
  int64_t scratch_bytes = 0;
  // Fills in the scores before their transform, and a classifier's classes.
  std::function<void(const Batch&)> score;
};

// Finishes the operator with what `read` makes of its attributes.
void predict(OpContext& op, Predictor (*read)(OpContext&));

// Gives each row the class of its highest score, as float32 has them. Of equal ones the first wins.
void choose_highest(const Batch& batch, int64_t columns);

}  // namespace onnxrun::ml
