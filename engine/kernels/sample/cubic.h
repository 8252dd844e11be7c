// The filter of bicubic interpolation.
#pragma once

#include <cmath>

namespace onnxrun::kernels {

// Keys' cubic convolution kernel, with the slope `a` at distance 1.
inline double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x >= 2) return 0;
  return x <= 1 ? (x - 1) * ((a + 2) * x * x - x - 1) : a * (x - 1) * (x - 2) * (x - 2);
}

}  // namespace onnxrun::kernels
