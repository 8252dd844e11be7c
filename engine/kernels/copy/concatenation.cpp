#include "kernels/copy/concatenation.h"

#include <algorithm>
#include <cstring>

#include "core/system/threads.h"
#include "kernels/copy/item_size.h"

namespace onnxrun::kernels {

Concatenation::Concatenation(int64_t rows, const Ints& widths) : rows_(rows) {
  edges_.reserve(widths.size() + 1);
  for (const int64_t width : widths) edges_.push_back(edges_.back() + width);
}

void Concatenation::operator()(std::span<const std::byte* const> parts, std::byte* target) const {
  // A tile of the target stays in cache while each part adds its columns to it.
  constexpr int64_t kTileBytes = 16'384;
  const int64_t width = edges_.back();
  if (width == 0) return;
  // A list that has grown in place lacks only its end, which is not worth waking threads for.
  if (rows_ == 1 && parts[0] == target && width - edges_[1] <= kTileBytes)
    return copy_tile(parts, target, {0, 1}, {edges_[1], width});
  const int64_t tile_rows = std::max<int64_t>(kTileBytes / width, 1);
  const int64_t across = ceil_div(width, kTileBytes);
  parallel_ranges(ceil_div(rows_, tile_rows) * across, kTileBytes / 8, [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t row = tile / across * tile_rows;
      const int64_t byte = tile % across * kTileBytes;
      copy_tile(parts, target, {row, std::min(row + tile_rows, rows_)},
                {byte, std::min(byte + kTileBytes, width)});
    }
  });
}

void Concatenation::copy_tile(std::span<const std::byte* const> parts, std::byte* target, Range rows,
                              Range bytes) const {
  const int64_t width = edges_.back();
  const auto first = std::ranges::upper_bound(edges_, bytes.begin) - edges_.begin() - 1;
  for (size_t part = first; edges_[part] < bytes.end; ++part) {
    const int64_t begin = std::max(edges_[part], bytes.begin);
    const int64_t end = std::min(edges_[part + 1], bytes.end);
    if (begin == end) continue;
    const int64_t part_width = edges_[part + 1] - edges_[part];
    const std::byte* from = parts[part] + (begin - edges_[part]);
    std::byte* to = target + begin;
    if (from == to) continue;
    with_item_size(end - begin, [=](auto size) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        std::memcpy(to + row * width, from + row * part_width, size);
      }
    });
  }
}

}  // namespace onnxrun::kernels
