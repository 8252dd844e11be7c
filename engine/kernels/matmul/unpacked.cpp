// Products of a few rows with a B that is read where it lies, since packing it would cost more than they do.
#include <algorithm>

#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/unpacked.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kLanes = hn::MaxLanes(FloatTag());
constexpr int kMostRows = 3;
constexpr int kWide = 4;  // sums in a row of the register tile

// B is transposed, so each result is the dot product of two runs.
template <int kRows, int kColumns>
HWY_FLATTEN void dot_tile(const float* a, int64_t a_stride, const MatrixView& b, int64_t column,
                          const GemmOutput& c) {
  const float* const runs = b.data + column * b.stride;
  const int64_t b_stride = b.stride;
  FloatVector sums[kRows][kColumns];
  for_each_sum<kRows, kColumns>([&](int r, int n) HWY_ATTR { sums[r][n] = hn::Zero(FloatTag()); });
  for_each_vector(b.depth, [&](int64_t k, auto part) HWY_ATTR {
    for_each_sum<kRows, kColumns>([&](int r, int n) HWY_ATTR {
      sums[r][n] =
          hn::MulAdd(part.load(a + r * a_stride + k), part.load(runs + n * b_stride + k), sums[r][n]);
    });
  });
  for_each_sum<kRows, kColumns>([&](int r, int n) HWY_ATTR {
    const int64_t at = r * c.stride + column + n;
    c.data[at] = c.scale * hn::ReduceSum(FloatTag(), sums[r][n]) + (c.addend != nullptr ? c.addend[at] : 0);
  });
}

// Rows of B are weighted and added up.
template <int kRows, int kVectors, class Part>
HWY_FLATTEN void weighted_tile(const float* a, int64_t a_stride, const MatrixView& b, int64_t column,
                               Part part, const GemmOutput& c) {
  const FloatTag d;
  FloatVector sums[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Zero(d); });
  for (int64_t k = 0; k < b.depth; ++k) {
    const float* const terms = b.data + k * b.stride + column;
    for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
      sums[r][v] = hn::MulAdd(hn::Set(d, a[r * a_stride + k]), part.load(terms + v * kLanes), sums[r][v]);
    });
  }
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
    const int64_t at = r * c.stride + column + v * kLanes;
    const FloatVector addend = c.addend != nullptr ? part.load(c.addend + at) : hn::Zero(d);
    part.store(hn::MulAdd(sums[r][v], hn::Set(d, c.scale), addend), c.data + at);
  });
}

template <int kRows>
void multiply_rows(const float* a, int64_t a_stride, const MatrixView& b, const GemmOutput& c) {
  int64_t column = 0;
  if (b.transposed) {
    for (; column + kWide <= b.columns; column += kWide) dot_tile<kRows, kWide>(a, a_stride, b, column, c);
    for (; column < b.columns; ++column) dot_tile<kRows, 1>(a, a_stride, b, column, c);
    return;
  }
  for (; column + kWide * kLanes <= b.columns; column += kWide * kLanes)
    weighted_tile<kRows, kWide>(a, a_stride, b, column, WholeVector(), c);
  for_each_vector(b.columns - column, [&](int64_t i, auto part) HWY_ATTR {
    weighted_tile<kRows, 1>(a, a_stride, b, column + i, part, c);
  });
}

// Leaves out the bias and the activation.
void multiply_unpacked(int64_t rows, const float* a, int64_t a_stride, const MatrixView& b,
                       const GemmOutput& c) {
  for (int64_t row = 0; row < rows; row += kMostRows) {
    const int64_t left = rows - row;
    const auto multiply = left == 1   ? multiply_rows<1>
                          : left == 2 ? multiply_rows<2>
                                      : multiply_rows<kMostRows>;
    multiply(a + row * a_stride, a_stride, b, offset(c, row, 0));
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(multiply_unpacked);

MatrixView part_of(const MatrixView& b, Range depth, Range columns) {
  const int64_t first =
      b.transposed ? columns.begin * b.stride + depth.begin : depth.begin * b.stride + columns.begin;
  return {b.data + first, depth.size(), columns.size(), b.stride, b.transposed};
}

}  // namespace

void unpacked_gemm(int64_t rows, const float* a, int64_t a_stride, const MatrixView& b, const GemmOutput& c) {
  if (rows == 0 || b.columns == 0) return;
  // B goes by in pieces that stay in the L1 cache for all rows, and that are few streams for the prefetcher.
  constexpr int64_t kPieceFloats = 4096;
  constexpr int64_t kLeastLines = 8;
  const int64_t length = std::max<int64_t>(b.transposed ? b.depth : b.columns, 1);
  const int64_t step = round_up(ceil_div(kPieceFloats, length), kLeastLines);
  if (b.transposed) {
    for (int64_t column = 0; column < b.columns; column += step) {
      const MatrixView piece = part_of(b, {0, b.depth}, {column, std::min(column + step, b.columns)});
      HWY_DYNAMIC_DISPATCH(multiply_unpacked)(rows, a, a_stride, piece, offset(c, 0, column));
    }
  } else {
    GemmOutput sums = c;
    for (int64_t k = 0; k == 0 || k < b.depth; k += step, sums.addend = c.data) {
      const MatrixView piece = part_of(b, {k, std::min(k + step, b.depth)}, {0, b.columns});
      HWY_DYNAMIC_DISPATCH(multiply_unpacked)(rows, a + k, a_stride, piece, sums);
    }
  }
  for (int64_t row = 0; c.bias != nullptr && row < rows; ++row) {
    for (int64_t column = 0; column < b.columns; ++column) c.data[row * c.stride + column] += c.bias[column];
  }
  if (c.activation.kind != Activation::Kind::None)
    activate_rows(c.activation, c.data, rows, c.stride, b.columns);
}

int64_t gemm_scratch_floats(int64_t rows, int64_t depth, int64_t columns) {
  return rows <= kFewRows ? 0 : packed_floats(depth, columns);
}

void parallel_gemm(int64_t rows, const float* a, int64_t a_stride, const MatrixView& b, const GemmOutput& c,
                   float* scratch) {
  if (rows > kFewRows) return parallel_gemm(rows, a, a_stride, parallel_pack_matrix(b, scratch), c);
  // One share for each thread keeps the runs of B long. Shares are whole register tiles.
  constexpr int64_t kUnit = 4 * kLineFloats;
  const int64_t least = ceil_div(kLeastTaskWork / 4, b.depth + 1);
  const int64_t share = round_up(std::max(ceil_div(b.columns, thread_count()), least), kUnit);
  parallel_for(ceil_div(b.columns, share), [&](int64_t index, int) {
    const Range columns{index * share, std::min((index + 1) * share, b.columns)};
    unpacked_gemm(rows, a, a_stride, part_of(b, {0, b.depth}, columns), offset(c, 0, columns.begin));
  });
}

}  // namespace onnxrun::kernels
#endif
