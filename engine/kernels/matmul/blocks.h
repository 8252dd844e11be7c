// The pieces of a matrix product, for kernels that make A or B a block at a time.
#pragma once

#include <algorithm>
#include <span>

#include "core/shape.h"
#include "core/system/threads.h"
#include "kernels/matmul/gemm.h"

namespace onnxrun::kernels {

// The floats in a cache line, and in the widest vector.
inline constexpr int64_t kLineFloats = 16;

// The register tile has this many rows and a panel's columns.
inline constexpr int64_t kTileRows = 6;

// Up to this many rows, a product is bound by the time that B takes to arrive.
inline constexpr int64_t kStreamingRows = 3;

// Enough rows to hide the time that a block of B takes to arrive from memory.
inline constexpr int64_t kMostBlockRows = 48 * kTileRows;

// Multiply-adds below which a task costs more to hand out than to do.
inline constexpr int64_t kLeastTaskWork = 100'000;

// A packed matrix is a series of panels. Each holds, row after row, `width` columns; the last holds the rest,
// filled up with zeros to whole vectors.
struct PanelFormat {
  int64_t lanes;
  int64_t width;
};
PanelFormat panel_format();

// Packs some columns of a transposed B, from the start of a panel, into their place in `memory`. B may be a
// convolution's weights, with rows of [channel][tap]; the packed matrix then has them as [tap][channel].
void pack_columns(const MatrixView& b, Range columns, float* memory, int64_t taps = 1);

// `columns` start at a panel, and end at one or with the matrix.
inline PackedMatrix slice(const PackedMatrix& b, Range columns) {
  return {b.data + columns.begin * b.words(), b.depth, columns.size(), b.precision};
}

// The part of C from that row and column on.
inline GemmOutput offset(GemmOutput c, int64_t row, int64_t column) {
  c.data += row * c.stride + column;
  if (c.addend != nullptr) c.addend += row * c.stride + column;
  if (c.bias != nullptr) c.bias += column;
  return c;
}

// The size of the fewest equal parts of `total` that are at most `most`, which is a multiple of `unit`.
inline int64_t even_step(int64_t total, int64_t most, int64_t unit) {
  return total == 0 ? unit : round_up(ceil_div(total, ceil_div(total, most)), unit);
}

// Long sums store C seldom, but a panel of B this deep must still fit in the L2 cache with room to spare.
inline constexpr int64_t kMostDepth = 1024;

// How many terms of each sum to take at a time. Once rows of A are split they cannot be fetched ahead, and
// shorter steps then pay, since each tile of A meets more panels.
inline int64_t depth_step(int64_t depth) {
  return even_step(depth, depth < kMostDepth ? kMostDepth : kMostDepth / 2, kLineFloats);
}

// The columns of a block of B this deep that is to stay in this machine's L2 cache.
int64_t block_columns(int64_t words, int64_t panel_width);

// Calls `visit(Range)` for each step of `depth`, and once even if that is 0.
template <class Visit>
void for_each_depth_step(int64_t depth, const Visit& visit) {
  const int64_t step = depth_step(depth);
  int64_t begin = 0;
  do {
    visit(Range{begin, std::min(begin + step, depth)});
    begin += step;
  } while (begin < depth);
}

// What a product fetches into the cache while it multiplies.
struct Lookahead {
  bool a = true;  // the next rows of A, and at last what follows them
  bool b = true;  // the next block of B, and at last what follows B
  std::span<const float> other;
};

// Adds the terms in `depth` to the product; `a` points at the first of them. The call with the first term
// overwrites C, and the one with the last applies the activation.
void multiply_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                    const GemmOutput& c, const Lookahead& lookahead = {});

// The two kinds of arithmetic that multiply_block chooses between. For bf16, `depth` is one step at most.
void multiply_f32_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                        const GemmOutput& c, const Lookahead& lookahead);
void multiply_bf16_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                         const GemmOutput& c, const Lookahead& lookahead);

// Applies an activation in place to `rows` runs of `columns` floats.
void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t stride, int64_t columns);

// `count` products of the same size.
struct Products {
  int64_t count = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
};

struct ProductBlock {
  int64_t product;
  Range rows;
  Range columns;  // as `slice` wants them
  int worker;
};

// Shares the results among the threads, in blocks of at most `most_rows` rows.
void for_each_block(const Products& products, int64_t most_rows, Callback<const ProductBlock&> compute);

// Calls `task(range, worker)` on ranges that cover `count` items. Each thread starts on its own share, which
// it probably wrote in the step before and still has in its cache, and then helps the others. The ranges of a
// share shrink to `least` items, so that all threads finish together.
void parallel_tapering(int64_t count, int64_t least, Callback<Range, int> task);

}  // namespace onnxrun::kernels
