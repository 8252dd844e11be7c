#include "kernels/copy/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/limits.h"
#include "core/system/threads.h"
#include "kernels/copy/item_size.h"
#include "kernels/copy/transpose.h"

namespace onnxrun::kernels {
namespace {

constexpr int64_t kTileBytes = 16'384;  // a tile's source and target fit in the first-level cache together
constexpr int64_t kCacheLine = 64;
constexpr int64_t kPage = 4096;
constexpr int64_t kBytesPerUnitOfWork = 8;

void fill_serially(const std::byte* value, int64_t element_size, std::byte* target, int64_t count) {
  constexpr int64_t kSeed = 16;
  const int64_t seeded = std::min(count, kSeed);
  with_item_size(element_size, [&](auto size) {
    for (int64_t i = 0; i < seeded; ++i) std::memcpy(target + i * size, value, size);
  });
  const int64_t total = count * element_size;
  int64_t block = seeded * element_size;
  for (int64_t done = block; done < total;) {
    std::memcpy(target + done, target, std::min(block, total - done));
    done += block;
    if (block < kTileBytes / 2) block = done;
  }
}

}  // namespace

StridedCopy::StridedCopy(const Shape& shape, const Ints& source_strides, const Ints& target_strides,
                         int64_t element_size)
    : item_size_(element_size) {
  if (std::ranges::find(shape, 0) != shape.end()) return;

  // Walk in the order of the target, merging neighbours that are contiguous on both sides.
  std::vector<Axis> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Axis axis{shape[i], source_strides[i] * element_size, target_strides[i] * element_size};
    const auto is_inner = [&](const Axis& other) {
      return std::abs(other.target_step) < std::abs(axis.target_step);
    };
    axes.insert(std::ranges::find_if(axes, is_inner), axis);
  }
  for (const Axis& axis : axes) {
    if (!tiles_.empty() && tiles_.back().source_step == axis.source_step * axis.size &&
        tiles_.back().target_step == axis.target_step * axis.size) {
      tiles_.back() = {tiles_.back().size * axis.size, axis.source_step, axis.target_step};
    } else {
      tiles_.push_back(axis);
    }
  }
  require(std::ssize(tiles_) <= limits::kRank, "cannot copy along {} axes", tiles_.size());
  choose_tiles();
}

void StridedCopy::choose_tiles() {
  const auto take = [&](auto position) {
    const Axis axis = *position;
    tiles_.erase(position);
    return axis;
  };
  const auto take_innermost = [&] { return tiles_.empty() ? Axis{} : take(tiles_.end() - 1); };

  columns_ = take_innermost();
  if (columns_.source_step == item_size_ && columns_.target_step == item_size_ &&
      columns_.size * item_size_ <= kTileBytes / 16) {
    item_size_ *= columns_.size;
    columns_ = take_innermost();
  }

  // Where the source runs along another axis, square tiles use the whole of each cache line on both sides.
  const auto densest = std::ranges::min_element(tiles_, {}, [](const Axis& axis) {
    return axis.source_step == 0 ? INT64_MAX : std::abs(axis.source_step);
  });
  const bool transposes = densest != tiles_.end() && densest->source_step != 0 &&
                          std::abs(densest->source_step) < std::abs(columns_.source_step);
  rows_ = transposes ? take(densest) : take_innermost();

  const int64_t tile_items = std::max<int64_t>(kTileBytes / item_size_, 1);
  // Source rows that lie whole pages apart compete for the same cache sets, so a tile takes fewer of them.
  const int64_t lines = columns_.source_step % kPage == 0 ? 1 : 4;
  const int64_t side = std::max<int64_t>(lines * kCacheLine / item_size_, 4);
  const int64_t least_rows = transposes ? std::min(rows_.size, std::max<int64_t>(tile_items / side, 4)) : 1;
  tile_columns_ = std::min(columns_.size, round_up(ceil_div(tile_items, least_rows), side));
  tile_rows_ = std::clamp(tile_items / tile_columns_, least_rows, rows_.size);

  for (const auto& [axis, size] : {std::pair(rows_, tile_rows_), std::pair(columns_, tile_columns_)}) {
    tiles_.push_back({ceil_div(axis.size, size), axis.source_step * size, axis.target_step * size});
  }
  tile_count_ = 1;
  for (const Axis& axis : tiles_) tile_count_ *= axis.size;
}

StridedCopy StridedCopy::transpose(const Shape& source_shape, const Ints& order, int64_t element_size) {
  return {permute(source_shape, order), permute(strides_of(source_shape), order), element_size};
}

void StridedCopy::operator()(const void* source, void* target) const {
  const int64_t cost = tile_rows_ * tile_columns_ * ceil_div(item_size_, kBytesPerUnitOfWork);
  parallel_ranges(tile_count_, cost, [&](int64_t begin, int64_t end) {
    copy_tiles(static_cast<const std::byte*>(source), static_cast<std::byte*>(target), begin, end);
  });
}

void StridedCopy::copy_tiles(const std::byte* source, std::byte* target, int64_t begin, int64_t end) const {
  const int64_t last = std::ssize(tiles_) - 1;
  std::array<int64_t, limits::kRank + 2> index;
  int64_t from = 0;
  int64_t to = 0;
  for (int64_t axis = last, rest = begin; axis >= 0; rest /= tiles_[axis--].size) {
    index[axis] = rest % tiles_[axis].size;
    from += index[axis] * tiles_[axis].source_step;
    to += index[axis] * tiles_[axis].target_step;
  }
  for (int64_t tile = begin; tile < end; ++tile) {
    copy_tile(source + from, target + to, std::min(tile_rows_, rows_.size - index[last - 1] * tile_rows_),
              std::min(tile_columns_, columns_.size - index[last] * tile_columns_));
    for (int64_t axis = last; axis >= 0; --axis) {
      const Axis& along = tiles_[axis];
      from += along.source_step;
      to += along.target_step;
      if (++index[axis] < along.size) break;
      index[axis] = 0;
      from -= along.size * along.source_step;
      to -= along.size * along.target_step;
    }
  }
}

void StridedCopy::copy_tile(const std::byte* source, std::byte* target, int64_t rows, int64_t columns) const {
  const bool dense_rows = columns_.target_step == item_size_;
  if (dense_rows && item_size_ == 4 && rows_.source_step == 4 &&
      transpose_words(source, columns_.source_step, target, rows_.target_step, rows, columns)) {
    return;
  }
  const auto for_each_row = [&](const auto& copy_row) {
    for (int64_t row = 0; row < rows; ++row) {
      copy_row(source + row * rows_.source_step, target + row * rows_.target_step);
    }
  };
  if (dense_rows && columns_.source_step == item_size_) {
    for_each_row([&](const std::byte* from, std::byte* to) { std::memcpy(to, from, columns * item_size_); });
  } else if (dense_rows && columns_.source_step == 0 && columns >= kCacheLine) {
    for_each_row([&](const std::byte* from, std::byte* to) { fill_serially(from, item_size_, to, columns); });
  } else {
    with_item_size(item_size_, [&, step = columns_](auto size) {
      for_each_row([=](const std::byte* from, std::byte* to) {
        for (int64_t i = 0; i < columns; ++i) {
          std::memcpy(to + i * step.target_step, from + i * step.source_step, size);
        }
      });
    });
  }
}

void copy_bytes(const void* source, void* target, int64_t size) {
  if (source == target) return;
  constexpr int64_t kChunk = 4096;
  parallel_ranges(ceil_div(size, kChunk), kChunk / kBytesPerUnitOfWork, [&](int64_t begin, int64_t end) {
    const int64_t offset = begin * kChunk;
    std::memcpy(static_cast<std::byte*>(target) + offset, static_cast<const std::byte*>(source) + offset,
                std::min(end * kChunk, size) - offset);
  });
}

void fill(const void* value, int64_t element_size, void* target, int64_t count) {
  parallel_ranges(count, 1, [&](int64_t begin, int64_t end) {
    fill_serially(static_cast<const std::byte*>(value), element_size,
                  static_cast<std::byte*>(target) + begin * element_size, end - begin);
  });
}

}  // namespace onnxrun::kernels
