#include "kernels/copy/transpose.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Memory is the limit, so wider vectors would only leave more blocks too thin for them.
using Wide = hn::CappedTag<uint32_t, 8>;
using Quad = hn::FixedTag<uint32_t, 4>;
constexpr int64_t kWord = 4;
constexpr int64_t kWideLanes = hn::MaxLanes(Wide());

HWY_INLINE const uint32_t* words(const std::byte* data) { return reinterpret_cast<const uint32_t*>(data); }
HWY_INLINE uint32_t* words(std::byte* data) { return reinterpret_cast<uint32_t*>(data); }

// Four words from every fourth row.
template <class D>
HWY_INLINE hn::Vec<D> load_quads(D d, const std::byte* source, int64_t step) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, words(source));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, hn::LoadU(half, words(source + 4 * step)), hn::LoadU(half, words(source)));
  }
}

// Makes one vector of each of four target rows.
template <class D>
HWY_INLINE void transpose_block(D d, const std::byte* source, int64_t source_step, std::byte* target,
                                int64_t target_step) {
  const auto a = load_quads(d, source, source_step);
  const auto b = load_quads(d, source + source_step, source_step);
  const auto c = load_quads(d, source + 2 * source_step, source_step);
  const auto e = load_quads(d, source + 3 * source_step, source_step);
  const auto ac_low = hn::InterleaveLower(d, a, c);
  const auto be_low = hn::InterleaveLower(d, b, e);
  const auto ac_high = hn::InterleaveUpper(d, a, c);
  const auto be_high = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, ac_low, be_low), d, words(target));
  hn::StoreU(hn::InterleaveUpper(d, ac_low, be_low), d, words(target + target_step));
  hn::StoreU(hn::InterleaveLower(d, ac_high, be_high), d, words(target + 2 * target_step));
  hn::StoreU(hn::InterleaveUpper(d, ac_high, be_high), d, words(target + 3 * target_step));
}

// In all these loops the last block overlaps the one before it, so that there is no scalar tail.
template <class D>
void transpose_blocks(D d, const std::byte* source, int64_t source_step, std::byte* target,
                      int64_t target_step, int64_t rows, int64_t columns) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  for (int64_t next_row = 0; next_row < rows; next_row += 4) {
    const int64_t row = std::min(next_row, rows - 4);
    for (int64_t next_column = 0; next_column < columns; next_column += kLanes) {
      const int64_t column = std::min(next_column, columns - kLanes);
      transpose_block(d, source + column * source_step + row * kWord, source_step,
                      target + row * target_step + column * kWord, target_step);
    }
  }
}

// From two or three planes to pixels.
void interleave(const std::byte* source, int64_t plane_step, std::byte* target, int64_t pixels,
                int64_t channels) {
  const Wide d;
  for (int64_t next = 0; next < pixels; next += kWideLanes) {
    const int64_t pixel = std::min(next, pixels - kWideLanes);
    const std::byte* from = source + pixel * kWord;
    uint32_t* to = words(target + pixel * channels * kWord);
    const auto first = hn::LoadU(d, words(from));
    const auto second = hn::LoadU(d, words(from + plane_step));
    if (channels == 2) {
      hn::StoreInterleaved2(first, second, d, to);
    } else {
      hn::StoreInterleaved3(first, second, hn::LoadU(d, words(from + 2 * plane_step)), d, to);
    }
  }
}

// From pixels to two or three planes.
void deinterleave(const std::byte* source, std::byte* target, int64_t plane_step, int64_t pixels,
                  int64_t channels) {
  const Wide d;
  for (int64_t next = 0; next < pixels; next += kWideLanes) {
    const int64_t pixel = std::min(next, pixels - kWideLanes);
    const uint32_t* from = words(source + pixel * channels * kWord);
    std::byte* to = target + pixel * kWord;
    hn::Vec<Wide> first;
    hn::Vec<Wide> second;
    if (channels == 2) {
      hn::LoadInterleaved2(d, from, first, second);
    } else {
      hn::Vec<Wide> third;
      hn::LoadInterleaved3(d, from, first, second, third);
      hn::StoreU(third, d, words(to + 2 * plane_step));
    }
    hn::StoreU(first, d, words(to));
    hn::StoreU(second, d, words(to + plane_step));
  }
}

bool transpose(const std::byte* source, int64_t source_step, std::byte* target, int64_t target_step,
               int64_t rows, int64_t columns) {
  if (rows < 2 || columns < 2) return false;
  // NOLINTNEXTLINE(bugprone-branch-clone): the two are the same only where vectors have four lanes
  if (rows >= 4 && columns >= kWideLanes) {
    transpose_blocks(Wide(), source, source_step, target, target_step, rows, columns);
  } else if (rows >= 4 && columns >= 4) {
    transpose_blocks(Quad(), source, source_step, target, target_step, rows, columns);
  } else if (rows >= kWideLanes && target_step == columns * kWord) {
    interleave(source, source_step, target, rows, columns);
  } else if (columns >= kWideLanes && source_step == rows * kWord) {
    deinterleave(source, target, target_step, columns, rows);
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(transpose);

bool transpose_words(const std::byte* source, int64_t source_step, std::byte* target, int64_t target_step,
                     int64_t rows, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(transpose)(source, source_step, target, target_step, rows, columns);
}

}  // namespace onnxrun::kernels
#endif
