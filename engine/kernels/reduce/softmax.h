// Softmax along the middle axis of [outer, size, inner], on all threads. The output may be the input.
#pragma once

#include <cstdint>

namespace onnxrun::kernels {

struct Softmax {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
  bool logarithm = false;
};

void softmax(const Softmax& problem, const float* input, float* output);
void softmax(const Softmax& problem, const double* input, double* output);

}  // namespace onnxrun::kernels
