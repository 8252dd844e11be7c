#include "kernels/matmul/int8.h"

#include <cstring>
#include <new>

#include "core/system/storage.h"
#include "kernels/matmul/int8_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/int8.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/int8_signed-inl.h"
#include "kernels/simd/bytes-inl.h"

#ifndef ONNXRUN_KERNELS_INT8_ONCE
#define ONNXRUN_KERNELS_INT8_ONCE
namespace onnxrun::kernels {
namespace {

constexpr int64_t kMostRows = 96;
constexpr int64_t kBlockBytes = 256 << 10;

// A quad of inputs that the scheme SmallInputs multiplies apart.
struct Outlier {
  uint32_t row;
  uint32_t quad;
  int16_t even[2];
  int16_t odd[2];
};

// Some rows of the left-hand matrix, as the tiles read them. Each worker has one at the start of its scratch,
// with room after it for the outliers and for a copy of the rows.
struct alignas(kAlignment) RowBlock {
  Range rows;
  int64_t stride;  // the depth in whole steps; the weights beyond it are zero
  const uint8_t* data;
  int32_t zero;
  Outlier* outliers;
  int64_t outlier_count;
  uint8_t* copy;
  int32_t sums[kMostRows];
};

}  // namespace
}  // namespace onnxrun::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

void sum_rows(RowBlock& block, uint8_t flip, int centre) {
  const hn::Repartition<uint64_t, FloatTag> longs;
  const int64_t stride = block.stride;
  const uint8_t* end = block.data + block.rows.size() * stride;
  const int64_t whole = stride - stride % kByteLanes;
  const auto rest = hn::FirstN(kBytes, stride - whole);
  const Bytes flips = hn::Set(kBytes, flip);
  for (int64_t row = 0; row < block.rows.size(); ++row) {
    const uint8_t* at = block.data + row * stride;
    auto total =
        hn::SumsOf8(hn::IfThenElseZero(rest, hn::Xor(load_bytes(at + whole, end - at - whole), flips)));
    for (int64_t i = 0; i < whole; i += kByteLanes)
      total = hn::Add(total, hn::SumsOf8(hn::Xor(hn::LoadU(kBytes, at + i), flips)));
    block.sums[row] = static_cast<int32_t>(hn::ReduceSum(longs, total) - stride * centre);
  }
}

#if ONNXRUN_SIGNED_BYTES

void prepare_rows(RowBlock& block, const Quantization& from, const PackedBytes& right) {
  constexpr int kCentre = 0x80;
  block.zero = from.unsigned_zero() - kCentre;
  if (right.zeros != nullptr) sum_rows(block, from.flip(), kCentre);
  auto* pairs = reinterpret_cast<uint8_t*>(block.outliers);  // of which there are none
  signed_tiles::pair_rows(block.data, block.rows.size(), block.stride, from.flip() ^ kCentre, pairs);
  block.data = pairs;
}

void multiply_panel(const RowBlock& block, const PackedBytes& right, int64_t column, bool, int32_t* sums) {
  signed_tiles::multiply_panel(right.scheme, block.data, block.rows.size(), block.stride,
                               right.quads + column * block.stride, sums);
}

#else

using Kind = ByteScheme::Kind;

constexpr int64_t kQuadBytes = kPanel * kQuad;

// Makes the inputs signed bytes around `centre`, with zeros in the place of the quads that could saturate.
// These are listed 64 quads at a time, so that few branches depend on the data.
void take_out_outliers(RowBlock& block, uint8_t flip, int centre) {
  constexpr int64_t kChunk = 64 * kQuad;
  const hn::RebindToUnsigned<decltype(kHalves)> magnitudes;
  const int64_t size = block.rows.size() * block.stride;
  const auto row_quads = static_cast<uint32_t>(block.stride / kQuad);
  const uint8_t* source = block.data;
  uint8_t* copy = block.copy;
  Outlier* outlier = block.outliers;
  const auto shift = hn::Set(kSignedBytes, static_cast<int8_t>(128 - centre));
  const Bytes to_signed = hn::Set(kBytes, flip ^ 0x80);
  HWY_ALIGN int8_t given[kChunk];
  for (int64_t first = 0; first < size; first += kChunk) {
    const int64_t count = std::min(kChunk, size - first);
    uint64_t unsafe = 0;
    for (int64_t i = 0; i < count; i += kByteLanes) {
      const auto values =
          hn::BitCast(kSignedBytes, hn::Xor(load_bytes(source + first + i, count - i), to_signed));
      const Bytes moved = hn::BitCast(kBytes, hn::Add(values, shift));
      const Bytes wrapped = hn::Xor(moved, hn::BitCast(kBytes, hn::SaturatedAdd(values, shift)));
      const auto pairs = hn::BitCast(magnitudes, hn::Abs(multiply_pairs(hn::Set(kBytes, 1), moved)));
      const auto excess = hn::SaturatedSub(pairs, hn::Set(magnitudes, 128));
      const auto safe =
          hn::Eq(hn::Or(hn::BitCast(kWords, wrapped), hn::BitCast(kWords, excess)), hn::Zero(kWords));
      unsafe |= hn::BitsFromMask(kWords, hn::Not(safe)) << (i / kQuad);
      hn::Store(values, kSignedBytes, given + i);
      hn::StoreU(hn::BitCast(kBytes, hn::IfThenElseZero(safe, hn::BitCast(kWords, moved))), kBytes,
                 copy + first + i);
    }
    for (unsafe &= ~uint64_t{0} >> ((kChunk - count) / kQuad); unsafe != 0; unsafe &= unsafe - 1) {
      const int64_t within = static_cast<int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(unsafe));
      const auto quad = static_cast<uint32_t>(first / kQuad + within);
      const auto value = [&](int64_t k) {
        return static_cast<int16_t>(given[within * kQuad + k] + 128 - centre);
      };
      *outlier++ = {quad / row_quads, quad % row_quads, {value(0), value(2)}, {value(1), value(3)}};
    }
  }
  block.outlier_count = outlier - block.outliers;
}

void prepare_rows(RowBlock& block, const Quantization& from, const PackedBytes& right) {
  const bool centres = right.scheme.kind == Kind::SmallInputs;
  // Inputs crowd around their zero point, and two at either end of the range must not be outliers.
  const int centre = centres ? std::clamp<int>(from.unsigned_zero(), 64, 192) : 0;
  block.zero = from.unsigned_zero() - centre;
  block.outlier_count = 0;
  if (right.zeros != nullptr) sum_rows(block, from.flip(), centre);
  if (centres) {
    if constexpr (kMultipliesPairs) take_out_outliers(block, from.flip(), centre);
  } else if (from.is_signed) {
    const int64_t size = block.rows.size() * block.stride;
    for (int64_t i = 0; i < size; i += kByteLanes)
      hn::StoreU(hn::Xor(load_bytes(block.data + i, size - i), hn::Set(kBytes, 0x80)), kBytes,
                 block.copy + i);
  } else {
    return;
  }
  block.data = block.copy;
}

struct Tile {
  const uint8_t* inputs;
  int64_t stride;
  const uint8_t* weights;
  int32_t* sums;
};

// A short tile waits for memory, and the CPU's own prefetching stops at each page.
template <int kRows>
HWY_INLINE void fetch_ahead(const uint8_t* weights) {
  constexpr int64_t kDistance = 2048;
  for (int64_t i = 0; kRows < kTileRows && i < kQuadBytes; i += kAlignment)
    hwy::Prefetch(weights + kDistance + i);
}

template <int kRows, Kind kKind>
HWY_INLINE void sum_in_words(Tile tile) {
  const auto step = [](Words sums, Bytes inputs, Bytes weights) HWY_ATTR {
    if constexpr (kKind == Kind::Quads) return add_quads(sums, inputs, weights);
    return add_pairs(sums, multiply_pairs(weights, inputs), hn::Set(kHalves, 1));
  };
  Words sums[kRows][2];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) sums[r][0] = sums[r][1] = hn::Zero(kWords);
  const uint8_t* weights = tile.weights;
  const int64_t stride = tile.stride;
  for (const uint8_t* inputs = tile.inputs; inputs < tile.inputs + stride; inputs += kQuad) {
    const Bytes first = hn::LoadU(kBytes, weights);
    const Bytes second = hn::LoadU(kBytes, weights + kByteLanes);
    fetch_ahead<kRows>(weights);
    weights += kQuadBytes;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Bytes quad = broadcast_word(kBytes, inputs + r * stride);
      sums[r][0] = step(sums[r][0], quad, first);
      sums[r][1] = step(sums[r][1], quad, second);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    hn::StoreU(sums[r][0], kWords, tile.sums + r * kPanel);
    hn::StoreU(sums[r][1], kWords, tile.sums + r * kPanel + kWordLanes);
  }
}

// Adds up `count` quads in 16 bits, and adds that to the sums.
template <int kRows>
HWY_INLINE void add_run(const uint8_t* inputs, int64_t stride, const uint8_t* weights, int64_t count,
                        int32_t* sums) {
  Halves parts[kRows][2];
  fetch_ahead<kRows>(weights);
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    const Bytes quad = broadcast_word(kBytes, inputs + r * stride);
    parts[r][0] = multiply_pairs(quad, hn::LoadU(kBytes, weights));
    parts[r][1] = multiply_pairs(quad, hn::LoadU(kBytes, weights + kByteLanes));
  }
  while (--count > 0) {
    inputs += kQuad;
    weights += kQuadBytes;
    fetch_ahead<kRows>(weights);
    const Bytes first = hn::LoadU(kBytes, weights);
    const Bytes second = hn::LoadU(kBytes, weights + kByteLanes);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Bytes quad = broadcast_word(kBytes, inputs + r * stride);
      parts[r][0] = accumulate(parts[r][0], multiply_pairs(quad, first));
      parts[r][1] = accumulate(parts[r][1], multiply_pairs(quad, second));
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) {
    int32_t* at = sums + i * kWordLanes;
    hn::StoreU(hn::Add(hn::LoadU(kWords, at),
                       hn::WidenMulPairwiseAdd(kWords, parts[i / 2][i % 2], hn::Set(kHalves, 1))),
               kWords, at);
  }
}

template <int kRows>
HWY_INLINE void sum_in_runs(const Tile& tile, int64_t run, const std::vector<int32_t>& spills) {
  const auto [inputs, stride, weights, sums] = tile;
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) hn::StoreU(hn::Zero(kWords), kWords, sums + i * kWordLanes);
  const int64_t count = stride / kQuad;
  for (int64_t quad = 0; quad < count; quad += run)
    add_run<kRows>(inputs + quad * kQuad, stride, weights + quad * kQuadBytes, std::min(run, count - quad),
                   sums);
  const int32_t* end = spills.data() + spills.size();
  for (const int32_t* spill = spills.data(); spill < end; spill += kPanel + 1)
    add_run<kRows>(inputs + *spill * kQuad, stride, reinterpret_cast<const uint8_t*>(spill + 1), 1, sums);
}

template <int kRows>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const Tile& tile, const PackedBytes& right, int64_t panel) {
  if constexpr (kMultipliesPairs) {
    if (right.scheme.kind == Kind::SmallInputs) return sum_in_words<kRows, Kind::SmallInputs>(tile);
    if (right.scheme.kind == Kind::SmallWeights)
      return sum_in_runs<kRows>(tile, right.scheme.run, right.spills[panel]);
  }
  sum_in_words<kRows, Kind::Quads>(tile);
}

void add_outliers(const RowBlock& block, const uint8_t* weights, int32_t* sums) {
  for (const Outlier& outlier : std::span(block.outliers, block.outlier_count)) {
    const Halves even = broadcast_word(kHalves, outlier.even);
    const Halves odd = broadcast_word(kHalves, outlier.odd);
    const uint8_t* quads = weights + outlier.quad * kQuadBytes;
    int32_t* at = sums + outlier.row * kPanel;
#pragma GCC unroll 2
    for (int vector = 0; vector < 2; ++vector, at += kWordLanes) {
      const Bytes bytes = hn::LoadU(kBytes, quads + vector * kByteLanes);
      hn::StoreU(add_pairs(add_pairs(hn::LoadU(kWords, at), even_bytes(bytes), even), odd_bytes(bytes), odd),
                 kWords, at);
    }
  }
}

HWY_INLINE void multiply_panel(const RowBlock& block, const PackedBytes& right, int64_t column, bool has_next,
                               int32_t* sums) {
  const int64_t rows = block.rows.size();
  const int64_t panel = column / kPanel;
  const int64_t panel_bytes = block.stride * kPanel;
  const uint8_t* weights = right.quads + column * block.stride;
  const auto tile = [&](int64_t row) {
    return Tile{block.data + row * block.stride, block.stride, weights, sums + row * kPanel};
  };
  // Each whole tile asks for its share of the next panel, which may have to come from memory.
  const int64_t ahead = has_next && rows >= 2 * kTileRows ? panel_bytes / (rows / kTileRows) : 0;
  int64_t row = 0;
  for (; row + kTileRows <= rows; row += kTileRows) {
    for (int64_t i = 0; i < ahead; i += kAlignment)
      hwy::Prefetch(weights + panel_bytes + row / kTileRows * ahead + i);
    multiply_tile<kTileRows>(tile(row), right, panel);
  }
  for (; row + 2 <= rows; row += 2) multiply_tile<2>(tile(row), right, panel);
  if (row < rows) multiply_tile<1>(tile(row), right, panel);
  add_outliers(block, weights, sums);
}

#endif

void take_weight_zeros(const RowBlock& block, const int32_t* zeros, int32_t* sums) {
  const Words first = hn::LoadU(kWords, zeros);
  const Words second = hn::LoadU(kWords, zeros + kWordLanes);
  for (const int32_t row_sum : std::span(block.sums, block.rows.size())) {
    const Words factor = hn::Set(kWords, row_sum);
    hn::StoreU(hn::NegMulAdd(first, factor, hn::LoadU(kWords, sums)), kWords, sums);
    hn::StoreU(hn::NegMulAdd(second, factor, hn::LoadU(kWords, sums + kWordLanes)), kWords,
               sums + kWordLanes);
    sums += kPanel;
  }
}

void multiply_block(const RowBlock& block, const PackedBytes& right, Range columns,
                    const IntegerOutput& output) {
  HWY_ALIGN int32_t sums[kMostRows * kPanel];
  for (int64_t column = columns.begin; column < columns.end; column += kPanel) {
    multiply_panel(block, right, column, column + kPanel < columns.end, sums);
    if (right.zeros != nullptr) take_weight_zeros(block, right.zeros + column, sums);
    store_sums(output, {sums,
                        block.rows,
                        {column, std::min(column + kPanel, columns.end)},
                        block.zero,
                        right.column_sums + column});
  }
  finish_block(output, block.rows, columns);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(prepare_rows);
HWY_EXPORT(multiply_block);

ByteProducts::ByteProducts(int64_t count, int64_t rows, int64_t depth, int64_t columns)
    : count_(count),
      depth_(depth),
      threads_(count >= int64_t{2} * thread_count() ? 1 : thread_count()),
      grid_(rows, std::clamp(kBlockBytes / (depth + 1), kTileRows, kMostRows), columns, depth, threads_) {
  const int64_t bytes =
      checked_mul(grid_.block_rows() * (1 + sizeof(Outlier) / kQuad), round_up(depth, kByteStep));
  worker_bytes_ = sizeof(RowBlock) + round_up(bytes + ByteRows::kGatherSlack, kAlignment);
}

void ByteProducts::for_each(std::byte* scratch, Callback<int64_t, std::byte*> task) const {
  if (threads_ == 1) {
    parallel_for(count_, [&](int64_t index, int worker) { task(index, scratch + worker * worker_bytes_); });
  } else {
    for (int64_t index = 0; index < count_; ++index) task(index, scratch);
  }
}

void ByteProducts::run(const ByteRows& left, const PackedBytes& right, const IntegerOutput& output,
                       std::byte* scratch) const {
  const int64_t stride = round_up(depth_, kByteStep);
  for (int worker = 0; worker < threads_; ++worker) {
    auto* block = new (scratch + worker * worker_bytes_) RowBlock;
    block->stride = stride;
    block->outliers = reinterpret_cast<Outlier*>(block + 1);
    block->copy = reinterpret_cast<uint8_t*>(block->outliers + grid_.block_rows() * stride / kQuad);
  }
  const auto load = [&](RowBlock& block, Range rows) {
    block.rows = rows;
    block.data = block.copy;
    if (left.gather != nullptr) {
      (*left.gather)(rows, block.copy, stride);
    } else if (stride == depth_) {
      block.data = left.data + rows.begin * depth_;
    } else {
      for (int64_t row = 0; row < rows.size(); ++row)
        std::memcpy(block.copy + row * stride, left.data + (rows.begin + row) * depth_, depth_);
    }
    HWY_DYNAMIC_DISPATCH(prepare_rows)(block, left.quantization, right);
  };
  grid_.for_each([&](Range rows, Range columns, int worker) {
    auto& block = *reinterpret_cast<RowBlock*>(scratch + worker * worker_bytes_);
    if (block.rows != rows) load(block, rows);
    HWY_DYNAMIC_DISPATCH(multiply_block)(block, right, columns, output);
  });
}

}  // namespace onnxrun::kernels
#endif
