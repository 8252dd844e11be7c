// ArgMax and ArgMin in float32 across lines that lie side by side, as a segmenter's classes do.
#pragma once

#include <cstdint>

namespace onnxrun::kernels {

// Element p of line i is x[p * stride + i]. Gives each line's first NaN, or else the first place of its
// largest or smallest value. `length` fits 32 bits.
void find_best_across(const float* x, int64_t lines, int64_t length, int64_t stride, bool largest,
                      int64_t* positions);

}  // namespace onnxrun::kernels
