// How a matrix product is cut into blocks and shared among threads.
#include "kernels/matmul/gemm.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {
namespace {

void multiply(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, const GemmOutput& c) {
  for_each_depth_step(b.depth,
                      [&](Range depth) { multiply_block(rows, a + depth.begin, a_stride, b, depth, c); });
}

}  // namespace

int64_t packed_floats(int64_t depth, int64_t columns, Precision precision) {
  return checked_mul(PackedMatrix{.depth = depth, .precision = precision}.words(),
                     round_up(columns, kLineFloats));
}

int64_t block_columns(int64_t words, int64_t panel_width) {
  const auto floats = static_cast<int64_t>(l2_cache_size() / 4 / sizeof(float));
  return std::max<int64_t>(floats / (words + 1) / panel_width, 1) * panel_width;
}

void multiply_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                    const GemmOutput& c, const Lookahead& lookahead) {
  if (rows == 0 || b.columns == 0) return;
  const auto multiply_with = b.precision == Precision::BF16 ? multiply_bf16_block : multiply_f32_block;
  multiply_with(rows, a, a_stride, b, depth, c, lookahead);
}

void parallel_tapering(int64_t count, int64_t least, Callback<Range, int> task) {
  constexpr int64_t kMostShares = 64;
  constexpr int64_t kFinestPart = 16;  // of a share
  const int64_t threads = in_parallel_loop() ? 1 : thread_count();
  const int64_t shares = std::min({threads, kMostShares, ceil_div(count, std::max<int64_t>(least, 1))});
  if (shares <= 1) return parallel_for(shares, [&](int64_t, int worker) { task({0, count}, worker); });

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };
  std::array<Share, kMostShares> all;
  for (int64_t i = 0; i < shares; ++i) {
    all[i].next.store(count * i / shares, std::memory_order_relaxed);
    all[i].end = count * (i + 1) / shares;
  }
  least = std::max(least, ceil_div(count, shares * kFinestPart));
  parallel_for(std::min(threads, ceil_div(count, least)), [&](int64_t, int worker) {
    for (int64_t i = 0; i < shares; ++i) {
      Share& share = all[(worker + i) % shares];
      for (int64_t begin = share.next.load(std::memory_order_relaxed); begin < share.end;) {
        const int64_t end = std::min(share.end, begin + std::max(least, (share.end - begin) / 2));
        if (!share.next.compare_exchange_strong(begin, end, std::memory_order_relaxed)) continue;
        task({begin, end}, worker);
        check_deadline();
        begin = end;
      }
    }
  });
}

void for_each_block(const Products& products, int64_t most_rows, Callback<const ProductBlock&> compute) {
  const auto [count, rows, columns, depth] = products;
  if (count == 0 || rows == 0 || columns == 0) return;

  // Threads share out the larger operand, and each reads the whole of the other.
  const bool by_rows = rows >= columns;
  const int64_t row_step = by_rows ? kTileRows : even_step(rows, most_rows, kTileRows);
  const int64_t column_step = by_rows ? columns : std::max<int64_t>(panel_format().width, 32);
  const int64_t row_units = ceil_div(rows, row_step);
  const int64_t column_units = ceil_div(columns, column_step);
  const int64_t unit_work =
      std::clamp(rows, kTileRows, row_step) * std::min(columns, column_step) * (depth + kLineFloats);

  parallel_tapering(
      count * row_units * column_units, ceil_div(kLeastTaskWork, unit_work), [&](Range units, int worker) {
        while (units.size() > 0) {
          const int64_t column = units.begin % column_units;
          const int64_t row = units.begin / column_units % row_units;
          const int64_t run =
              by_rows ? even_step(std::min(units.size(), row_units - row), most_rows / kTileRows, 1)
                      : std::min(units.size(), column_units - column);
          compute({units.begin / column_units / row_units,
                   {row * row_step, std::min(rows, (row + (by_rows ? run : 1)) * row_step)},
                   {column * column_step, std::min(columns, (column + (by_rows ? 1 : run)) * column_step)},
                   worker});
          units.begin += run;
        }
      });
}

void gemm(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, const GemmOutput& c) {
  const int64_t step = even_step(rows, kMostBlockRows, kTileRows);
  for (int64_t row = 0; row < rows; row += step) {
    multiply(std::min(step, rows - row), a + row * a_stride, a_stride, b, offset(c, row, 0));
  }
}

void parallel_gemm(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b,
                   const GemmOutput& c) {
  parallel_gemm(rows, a, a_stride, {&b, 1}, {&c, 1});
}

void parallel_gemm(int64_t rows, const float* a, int64_t a_stride, std::span<const PackedMatrix> b,
                   std::span<const GemmOutput> c) {
  // The matrices stand side by side, each starting at a panel.
  const int64_t width = panel_format().width;
  int64_t columns = 0;
  for (const PackedMatrix& matrix : b) columns += round_up(matrix.columns, width);

  for_each_block({1, rows, columns, b[0].depth}, kMostBlockRows, [&](const ProductBlock& block) {
    int64_t first = 0;
    for (size_t i = 0; i < b.size(); first += round_up(b[i++].columns, width)) {
      const Range own{std::max<int64_t>(block.columns.begin - first, 0),
                      std::min(block.columns.end - first, b[i].columns)};
      if (own.size() <= 0) continue;
      multiply(block.rows.size(), a + block.rows.begin * a_stride, a_stride, slice(b[i], own),
               offset(c[i], block.rows.begin, own.begin));
    }
  });
}

}  // namespace onnxrun::kernels
