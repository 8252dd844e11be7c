// What the 8-bit products and convolutions share: they cut their output into blocks, and store each block a
// panel at a time.
#pragma once

#include <algorithm>

#include "kernels/matmul/int8.h"
#include "kernels/simd/byte_step.h"

namespace onnxrun::kernels {

inline constexpr int64_t kQuad = 4;
inline constexpr int64_t kTileRows = 6;

// The true sums are sums - input_zero * column_sums.
struct PanelSums {
  const int32_t* sums = nullptr;  // a whole panel for each row
  Range rows;
  Range columns;
  int32_t input_zero = 0;
  const int32_t* column_sums = nullptr;  // of this panel, if any
};

void store_sums(const IntegerOutput& output, const PanelSums& panel);

// The steps that run along rows, once a block's panels are stored and while they are still in the cache.
void finish_block(const IntegerOutput& output, Range rows, Range columns);

}  // namespace onnxrun::kernels
