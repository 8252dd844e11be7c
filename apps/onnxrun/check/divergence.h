// Finding where an optimised run leaves the plain one.
#pragma once

#include <optional>

#include "runtime/runner.h"
#include "toolkit/check/compare.h"

namespace onnxrun::cli {

struct Divergence {
  enum class Cause { Difference, Nan };

  Cause cause;
  size_t index;  // of the step; an output that no step reports has the number of steps
  StepInfo step;
  std::string value;
  std::string problem;
};

struct Verification {
  size_t steps = 0;
  size_t compared = 0;       // values
  double largest_error = 0;  // relative to the greatest magnitude in its value
  std::optional<Divergence> first;
};

bool holds_nan(const Tensor& tensor);

// Compares every value that a plain run also names. Rounding errors grow with the greatest magnitude in a
// value rather than with each element, so `rtol` applies to that. At most `budget` bytes of values are kept
// at once, at the price of running both again for the rest.
Verification find_divergence(const Runner& optimised, const NamedTensors& inputs, const Tolerance& tolerance,
                             size_t budget);

}  // namespace onnxrun::cli
