// The exact product of two matrices of bytes, less their zero points. Both are widened to 16 bits and
// multiplied in pairs into 32, so nothing saturates on any CPU.
#pragma once

#include <cstdint>

#include "core/shape.h"

namespace onnxrun::kernels {

// Signed or unsigned bytes, and the zero point of each row (on the left) or column (on the right).
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  const uint8_t* zero_points = nullptr;  // null if all are zero
  int64_t zero_point_step = 0;

  // Flipping the top bit of a signed value and of its zero point leaves their difference as it was.
  uint8_t flip() const { return is_signed ? 0x80 : 0; }
  int zero_point(int64_t line) const {
    return (zero_points != nullptr ? zero_points[line * zero_point_step] : 0) ^ flip();
  }
};

// The widened forms of matrices whose shared axis has `depth` elements. The left one is row by row. The right
// one is in panels of kPanel columns, in which each pair of rows is interleaved.
struct WidenedLayout {
  static constexpr int64_t kPanel = 16;
  static constexpr int64_t kColumnMultiple = 32;  // what the widest kernel reads at once

  int64_t depth = 0;

  int64_t padded_depth() const { return round_up(depth, 2); }
  int64_t left_size(int64_t rows) const { return checked_mul(rows, padded_depth()); }
  int64_t right_size(int64_t columns) const {
    return checked_mul(round_up(columns, kColumnMultiple), padded_depth());
  }
  int64_t right_index(int64_t row, int64_t column) const {
    return column / kPanel * kPanel * padded_depth() + row / 2 * 2 * kPanel + column % kPanel * 2 + row % 2;
  }
};

// These two are threaded.
void widen_left(const ByteMatrix& matrix, int64_t rows, WidenedLayout layout, int16_t* widened);
void widen_right(const ByteMatrix& matrix, WidenedLayout layout, int64_t columns, int16_t* widened);

struct IntegerProduct {
  WidenedLayout layout;
  int64_t rows = 0;
  int64_t columns = 0;
  const int16_t* left = nullptr;
  const int16_t* right = nullptr;
  int32_t* result = nullptr;
  int64_t result_stride = 0;
};

// Threaded. Sums wrap around at 32 bits.
void integer_gemm(const IntegerProduct& product);

}  // namespace onnxrun::kernels
