// Finding where an optimised run leaves the plain one.
#pragma once

#include <optional>

#include "toolkit/check/compare.h"
#include "toolkit/check/run.h"

namespace onnxrun::toolkit {

struct Divergence {
  enum class Cause { Difference, Nan, Decision };

  Cause cause;
  size_t index;  // of the step; an output that no step reports has the number of steps
  StepReport step;
  std::string value;
  std::string problem;
};

struct Verification {
  size_t steps = 0;
  size_t compared = 0;        // values
  double largest_error = 0;   // relative to the greatest magnitude in its value
  int64_t near_ties = 0;      // decisions that came out otherwise, and are excused
  int64_t moved_outputs = 0;  // elements in which the outputs of two untouched runs differ for those
  std::optional<Divergence> first;
  std::optional<Divergence> first_nan;  // of the optimised run, whether or not the plain one has it too
};

bool holds_nan(const Tensor& tensor);

// Compares every value that a plain run also names. Rounding errors grow with the greatest magnitude in a
// value rather than with each element, so `rtol` applies to that. At most `budget` bytes of values are kept
// at once, at the price of running both again for the rest.
Verification find_divergence(const Session& optimised, const NamedTensors& inputs, const Tolerance& tolerance,
                             size_t budget, const RunFunction& run);

}  // namespace onnxrun::toolkit
