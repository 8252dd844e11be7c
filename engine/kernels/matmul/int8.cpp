#include "kernels/matmul/int8.h"

#include <algorithm>

#include "core/system/threads.h"

// This kernel alone is also compiled for AVX-512 with VNNI, which multiplies and adds in one instruction.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/int8.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<int32_t, WidenedLayout::kPanel> kSums;
constexpr hn::Repartition<int16_t, decltype(kSums)> kPairs;

void widen_row(const uint8_t* row, int64_t count, uint8_t flip, int zero_point, int16_t* widened) {
  const hn::Rebind<uint8_t, decltype(kPairs)> bytes;
  const int64_t lanes = hn::Lanes(kPairs);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto values = hn::PromoteTo(kPairs, hn::Xor(hn::LoadU(bytes, row + i), hn::Set(bytes, flip)));
    hn::StoreU(hn::Sub(values, hn::Set(kPairs, static_cast<int16_t>(zero_point))), kPairs, widened + i);
  }
  for (; i < count; ++i) widened[i] = static_cast<int16_t>((row[i] ^ flip) - zero_point);
}

// The panel that begins at column `first`. Beyond the matrix it holds zeros.
void widen_panel(const ByteMatrix& matrix, WidenedLayout layout, int64_t columns, int64_t first,
                 int16_t* widened) {
  const hn::Rebind<uint8_t, decltype(kSums)> bytes;
  const int64_t lanes = hn::Lanes(kSums);
  for (int64_t column = first; column < first + WidenedLayout::kPanel; column += lanes) {
    const int64_t width = std::clamp<int64_t>(columns - column, 0, lanes);
    int32_t zero_points[WidenedLayout::kPanel] = {};
    for (int64_t i = 0; i < width; ++i) zero_points[i] = matrix.zero_point(column + i);
    const auto zeros = hn::LoadU(kSums, zero_points);
    const auto flip = hn::Set(bytes, matrix.flip());
    const auto centred = [&](int64_t row) HWY_ATTR {
      if (row == layout.depth || width == 0) return hn::Zero(kSums);
      const uint8_t* source = matrix.data + row * columns + column;
      const auto values = width == lanes ? hn::LoadU(bytes, source) : hn::LoadNOr(flip, bytes, source, width);
      return hn::Sub(hn::PromoteTo(kSums, hn::Xor(values, flip)), zeros);
    };
    int16_t* target = widened + layout.right_index(0, column);
    for (int64_t row = 0; row < layout.depth; row += 2) {
      const auto pairs = hn::InterleaveEven(kPairs, hn::BitCast(kPairs, centred(row)),
                                            hn::BitCast(kPairs, centred(row + 1)));
      hn::StoreU(pairs, kPairs, target + row * WidenedLayout::kPanel);
    }
  }
}

HWY_NOINLINE void store_partly(const int32_t* sums, int64_t count, int32_t* result) {
  std::copy_n(sums, count, result);
}

template <class Pairs, class Sums>
HWY_INLINE Sums add_products(Sums sums, Pairs a, Pairs b) {
  Sums odd = hn::Zero(kSums);
  const Sums even = hn::ReorderWidenMulAccumulate(kSums, a, b, sums, odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

// kRows rows by two vectors of columns.
template <int kRows>
HWY_NOINLINE void multiply_tile(const IntegerProduct& product, int64_t row, int64_t column) {
  const int64_t lanes = hn::Lanes(kSums);
  const int64_t depth = product.layout.padded_depth();
  const int16_t* left = product.left + row * depth;
  const int16_t* first = product.right + product.layout.right_index(0, column);
  const int16_t* second = product.right + product.layout.right_index(0, column + lanes);

  hn::Vec<decltype(kSums)> sums[kRows][2];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) sums[r][0] = sums[r][1] = hn::Zero(kSums);
  for (int64_t k = 0; k < depth; k += 2) {
    const auto right0 = hn::LoadU(kPairs, first + k * WidenedLayout::kPanel);
    const auto right1 = hn::LoadU(kPairs, second + k * WidenedLayout::kPanel);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      int32_t bits = 0;
      hwy::CopyBytes<sizeof bits>(left + r * depth + k, &bits);
      const auto pair = hn::BitCast(kPairs, hn::Set(kSums, bits));
      sums[r][0] = add_products(sums[r][0], pair, right0);
      sums[r][1] = add_products(sums[r][1], pair, right1);
    }
  }

  const int64_t width = product.columns - column;
  const bool whole = width >= 2 * lanes;
  int32_t spare[kRows][WidenedLayout::kColumnMultiple];
  int32_t* result = product.result + row * product.result_stride + column;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    int32_t* target = whole ? result + r * product.result_stride : spare[r];
    hn::StoreU(sums[r][0], kSums, target);
    hn::StoreU(sums[r][1], kSums, target + lanes);
  }
  for (int r = 0; r < kRows && !whole; ++r) store_partly(spare[r], width, result + r * product.result_stride);
}

void multiply_block(const IntegerProduct& product, Range rows, Range columns) {
  for (int64_t column = columns.begin; column < columns.end; column += 2 * hn::Lanes(kSums)) {
    int64_t row = rows.begin;
    for (; row + 4 <= rows.end; row += 4) multiply_tile<4>(product, row, column);
    for (; row < rows.end; ++row) multiply_tile<1>(product, row, column);
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(widen_row);
HWY_EXPORT(widen_panel);
HWY_EXPORT(multiply_block);

void widen_left(const ByteMatrix& matrix, int64_t rows, WidenedLayout layout, int16_t* widened) {
  parallel_ranges(rows, layout.depth, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int16_t* target = widened + row * layout.padded_depth();
      HWY_DYNAMIC_DISPATCH(widen_row)
      (matrix.data + row * layout.depth, layout.depth, matrix.flip(), matrix.zero_point(row), target);
      if (layout.depth % 2 != 0) target[layout.depth] = 0;
    }
  });
}

void widen_right(const ByteMatrix& matrix, WidenedLayout layout, int64_t columns, int16_t* widened) {
  constexpr int64_t kPanel = WidenedLayout::kPanel;
  const int64_t panels = round_up(columns, WidenedLayout::kColumnMultiple) / kPanel;
  parallel_ranges(panels, kPanel * layout.depth, [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      HWY_DYNAMIC_DISPATCH(widen_panel)(matrix, layout, columns, panel * kPanel, widened);
    }
  });
}

void integer_gemm(const IntegerProduct& product) {
  constexpr int64_t kBlockRows = 64;
  constexpr int64_t kBlockColumns = WidenedLayout::kColumnMultiple;
  constexpr int64_t kProductsPerUnitOfCost = 16;
  const int64_t across = ceil_div(product.columns, kBlockColumns);
  const int64_t cost = std::min(product.rows, kBlockRows) * (product.layout.depth + 1) * kBlockColumns /
                       kProductsPerUnitOfCost;
  parallel_ranges(ceil_div(product.rows, kBlockRows) * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block / across * kBlockRows;
      const int64_t column = block % across * kBlockColumns;
      HWY_DYNAMIC_DISPATCH(multiply_block)
      (product, {row, std::min(row + kBlockRows, product.rows)},
       {column, std::min(column + kBlockColumns, product.columns)});
    }
  });
}

}  // namespace onnxrun::kernels
#endif
