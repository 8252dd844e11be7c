// What Resize and GridSample share.
#pragma once

#include <cmath>

#include "ops/op.h"

namespace onnxrun {

// Keys' cubic convolution kernel, with the slope `a` at distance 1.
inline double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x >= 2) return 0;
  return x <= 1 ? (x - 1) * ((a + 2) * x * x - x - 1) : a * (x - 1) * (x - 2) * (x - 2);
}

// Expands a node whose input 0 holds integers or booleans into the same node on float64. Results are rounded
// to the nearest value of the type if `round`, and else toward zero.
void interpolate_in_float64(OpContext& op, bool round);

}  // namespace onnxrun
