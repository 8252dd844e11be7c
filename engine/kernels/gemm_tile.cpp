// The microkernel: a tile of C stays in registers while rows of A meet a panel of B.
#include <algorithm>
#include <array>
#include <utility>

#include "core/machine.h"
#include "kernels/gemm_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr int64_t kLine = 16;  // floats in a cache line

// 24 of AVX-512's 32 registers hold sums, and otherwise 12 of 16.
constexpr int64_t kTileVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;

struct Tile {
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t depth;

  // What to fetch while multiplying: the next rows of A, and this many lines of B for each line of A.
  const float* next_a;
  const float* next_b;
  int64_t next_b_lines;

  float* c;
  int64_t c_stride;
  float scale;
  const float* bias;
  const float* addend;
  float low;
  float high;
};

template <int kRows, int kVectors>
HWY_INLINE void add_term(const float* a, int64_t a_stride, const float* b, Vector (&sums)[kRows][kVectors]) {
  const Tag d;
  Vector factors[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    factors[v] = hn::LoadU(d, b + v * kLanes);
    // A vector is a whole line here, and the hardware alone does not keep up.
    if constexpr (kLanes == kLine) __builtin_prefetch(b + (8 * kVectors + v) * kLanes);
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const Vector value = hn::Set(d, a[r * a_stride]);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(value, factors[v], sums[r][v]);
  }
}

// Calls `visit(row, vector)` in straight-line code, which keeps the sums in registers.
template <int kRows, int kVectors, class Visit>
HWY_INLINE void for_each_sum(const Visit& visit) {
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) visit(r, v);
  }
}

template <int kRows, int kVectors>
HWY_FLATTEN void multiply_tile(const Tile& tile) {
  const Tag d;
  Vector sums[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Zero(d); });

  const int64_t a_stride = tile.a_stride;
  const float* a = tile.a;
  const float* b = tile.b;
  const float* next_b = tile.next_b;
  const int64_t ahead = tile.next_a - a;
  const float* const end = a + tile.depth;
  while (end - a >= kLine) {
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) __builtin_prefetch(a + ahead + r * a_stride, 0, 2);
    for (int64_t i = 0; i < tile.next_b_lines; ++i, next_b += kLine) __builtin_prefetch(next_b, 0, 2);
#pragma GCC unroll 4
    for (int k = 0; k < kLine; ++k) add_term(a++, a_stride, std::exchange(b, b + kVectors * kLanes), sums);
  }
  for (; a != end; ++a, b += kVectors * kLanes) add_term(a, a_stride, b, sums);

  const int64_t c_stride = tile.c_stride;
  const Vector scale = hn::Set(d, tile.scale);
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Mul(sums[r][v], scale); });
  if (const float* bias = tile.bias) {
    for_each_sum<kRows, kVectors>(
        [&](int r, int v) HWY_ATTR { sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, bias + v * kLanes)); });
  }
  if (const float* addend = tile.addend) {
    for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
      sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, addend + r * c_stride + v * kLanes));
    });
  }
  const Vector low = hn::Set(d, tile.low);
  const Vector high = hn::Set(d, tile.high);
  float* const c = tile.c;
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
    hn::StoreU(at_most(at_least(sums[r][v], low), high), d, c + r * c_stride + v * kLanes);
  });
}

using TileKernel = void (*)(const Tile&);

template <size_t... kIndices>
constexpr std::array<TileKernel, sizeof...(kIndices)> list_kernels(std::index_sequence<kIndices...>) {
  return {multiply_tile<kIndices / kTileVectors + 1, kIndices % kTileVectors + 1>...};
}

TileKernel kernel_for(int64_t rows, int64_t vectors) {
  static constexpr auto kKernels = list_kernels(std::make_index_sequence<kTileRows * kTileVectors>());
  return kKernels[(rows - 1) * kTileVectors + vectors - 1];
}

// A tile whose last vector overhangs C is computed in a buffer.
void multiply_ragged_tile(const Tile& tile, int64_t rows, int64_t columns) {
  HWY_ALIGN float buffer[kTileRows][kPanelWidth];
  const SplitActivation none;
  Tile inner = tile;
  inner.c = buffer[0];
  inner.c_stride = kPanelWidth;
  inner.bias = inner.addend = nullptr;
  inner.low = none.low;
  inner.high = none.high;
  kernel_for(rows, ceil_div(columns, kLanes))(inner);

  const Tag d;
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t at = r * tile.c_stride + i;
      Vector sum = hn::Load(d, buffer[r] + i);
      if (tile.bias != nullptr) sum = hn::Add(sum, hn::LoadN(d, tile.bias + i, columns - i));
      if (tile.addend != nullptr) sum = hn::Add(sum, hn::LoadN(d, tile.addend + at, columns - i));
      store_first(clip(d, sum, tile.low, tile.high), tile.c + at, columns - i);
    }
  }
}

// The last two tiles share their rows evenly, since one or two rows cannot keep the multipliers busy.
int64_t rows_of_next_tile(int64_t left) {
  return left <= kTileRows ? left : left < 2 * kTileRows - 3 ? (left + 1) / 2 : kTileRows;
}

}  // namespace

PanelFormat panel_format() { return {kLanes, kPanelWidth}; }

void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t stride, int64_t columns) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  for (int64_t r = 0; r < rows; ++r) activate_row(activation, data + r * stride, data + r * stride, columns);
}

// A block of B stays in the L2 cache while each tile of A crosses it, and the next block is fetched
// meanwhile.
void multiply_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                    const GemmOutput& c) {
  const bool is_first = depth.begin == 0;
  const bool is_last = depth.end == b.depth;
  const SplitActivation activation = is_last ? SplitActivation(c.activation) : SplitActivation();
  const float* addend = is_first ? c.addend : c.data;
  const float* bias = is_first ? c.bias : nullptr;

  const int64_t padded_columns = round_up(b.columns, kLanes);
  const int64_t block_floats = l2_cache_size() / 4 / sizeof(float);
  const int64_t block_width =
      std::max<int64_t>(block_floats / (depth.size() + 1) / kPanelWidth, 1) * kPanelWidth;
  const int64_t tiles = ceil_div(rows, kTileRows);

  Tile tile{.a_stride = a_stride,
            .depth = depth.size(),
            .c_stride = c.stride,
            .scale = c.scale,
            .low = activation.low,
            .high = activation.high};
  for (int64_t first = 0; first < b.columns; first += block_width) {
    const int64_t end = std::min(first + block_width, b.columns);
    const int64_t to_next_block = end < b.columns ? block_width * b.depth
                                  : is_last       ? (padded_columns - first) * b.depth
                                                  : depth.size() * kPanelWidth - first * b.depth;
    tile.next_b_lines = tiles > 1 ? ceil_div(std::min(kPanelWidth, padded_columns), tiles) : 0;
    int64_t fetched_lines = 0;

    for (int64_t row = 0; row < rows;) {
      const int64_t tile_rows = rows_of_next_tile(rows - row);
      tile.a = a + row * a_stride;
      tile.next_a = tile.a + tile_rows * a_stride;
      for (int64_t column = first; column < end; column += kPanelWidth) {
        const int64_t width = std::min(kPanelWidth, padded_columns - column);
        tile.b = b.data + column * b.depth + depth.begin * width;
        tile.next_b = tile.b + to_next_block + fetched_lines * kLine;
        tile.c = c.data + row * c.stride + column;
        tile.addend = addend != nullptr ? addend + row * c.stride + column : nullptr;
        tile.bias = bias != nullptr ? bias + column : nullptr;
        if (column + width <= b.columns) {
          kernel_for(tile_rows, width / kLanes)(tile);
        } else {
          multiply_ragged_tile(tile, tile_rows, b.columns - column);
        }
      }
      if (activation.has_rest()) {
        HWY_NAMESPACE::activate_rows(activation.rest, c.data + row * c.stride + first, tile_rows, c.stride,
                                     end - first);
      }
      row += tile_rows;
      fetched_lines += tile.next_b_lines * (depth.size() / kLine);
      if (fetched_lines * kLine >= depth.size() * kPanelWidth) tile.next_b_lines = 0;
    }
  }
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(panel_format);
HWY_EXPORT(activate_rows);
HWY_EXPORT(multiply_block);

PanelFormat panel_format() { return HWY_DYNAMIC_DISPATCH(panel_format)(); }

void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t stride, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(activate_rows)(activation, data, rows, stride, columns);
}

void multiply_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                    const GemmOutput& c) {
  HWY_DYNAMIC_DISPATCH(multiply_block)(rows, a, a_stride, b, depth, c);
}

}  // namespace onnxrun::kernels
#endif
