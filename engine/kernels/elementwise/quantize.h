// Between float32 and integers that are held in one byte, with one scale and one zero point.
#pragma once

#include <cstdint>

namespace onnxrun::kernels {

struct Interval {
  float low = 0;
  float high = 0;
};

// y = round(x / scale) + zero, kept within `limits`. Ties go to even, and NaN to the low limit.
void quantize(const float* x, int64_t count, float scale, int zero, Interval limits, uint8_t* y);

// y = (x - zero) * scale.
void dequantize(const uint8_t* x, bool is_signed, int64_t count, float scale, int zero, float* y);

// The smallest interval that holds zero and every element that is not NaN.
Interval extent_with_zero(const float* x, int64_t count);

}  // namespace onnxrun::kernels
