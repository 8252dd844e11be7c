// Whether a result is what was expected.
#pragma once

#include <cstdint>
#include <string>

#include "core/tensor.h"

namespace onnxrun::toolkit {

// A float matches if |actual - expected| <= atol + rtol * |expected|.
struct Tolerance {
  double rtol = 1e-3;
  double atol = 1e-5;
};

struct Comparison {
  std::string problem;    // empty if they match; or else how many elements differ, and the worst of them
  int64_t differing = 0;  // elements beyond the tolerance
  double max_error = 0;   // the largest absolute difference between floats, within the tolerance or not

  bool matches() const { return problem.empty(); }
};

// Types and shapes must be equal. NaN matches NaN; infinities, integers and strings must match exactly.
// Sequences are compared element by element, and maps key by key.
Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

// Tensors of numbers of the same shape and of any types, as float64.
Comparison compare_as_reals(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

}  // namespace onnxrun::toolkit
