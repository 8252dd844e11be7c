// Reading a panel of a compact matrix, and storing its sums.
#if defined(ONNXRUN_KERNELS_COMPACT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_COMPACT_INL_H
#undef ONNXRUN_KERNELS_COMPACT_INL_H
#else
#define ONNXRUN_KERNELS_COMPACT_INL_H
#endif

#include "kernels/matmul/compact_parts.h"
#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE::compact {

using WordTag = hn::RebindToUnsigned<FloatTag>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Codes = hn::Vec<WordTag>;
constexpr int64_t kLanes = hn::MaxLanes(FloatTag());
constexpr int kVectors = kCompactPanel / kLanes;

template <class T>
HWY_INLINE auto load_lanes(const BlockValues& values, int64_t index) {
  return hn::LoadU(hn::Rebind<T, FloatTag>(), reinterpret_cast<const T*>(values.data) + index);
}

HWY_INLINE FloatVector load_values(const BlockValues& values, int64_t index, float fallback) {
  const FloatTag d;
  if (values.dtype == DataType::BFloat16) return hn::PromoteTo(d, load_lanes<hwy::bfloat16_t>(values, index));
  if (values.dtype == DataType::Float32) return load_lanes<float>(values, index);
  if (values.dtype == DataType::Float16) return hn::PromoteTo(d, load_lanes<hwy::float16_t>(values, index));
  if (values.dtype != DataType::UInt8) return hn::Set(d, fallback);
  return hn::ConvertTo(d, hn::PromoteTo(IntTag(), load_lanes<uint8_t>(values, index)));
}

// Panels follow one another, and the hardware alone stops fetching at each page.
HWY_INLINE void fetch_ahead(const uint32_t* words) {
  constexpr int64_t kDistance = 64 * kCompactPanel;
  __builtin_prefetch(words + kDistance, 0, 2);
}

HWY_INLINE void fetch_ahead(const BlockValues& values, int64_t index) {
  constexpr int64_t kDistance = 24 * kCompactPanel;
  if (values.data != nullptr) __builtin_prefetch(values.data + (index + kDistance) * values.width(), 0, 2);
}

// Those of the sums that lie before `end` go to that row of C, from `column` on.
HWY_INLINE void store_sums(FloatVector sums, const GemmOutput& c, int64_t row, int64_t column, int64_t end) {
  const auto store = [&](auto part) HWY_ATTR {
    const int64_t at = row * c.stride + column;
    sums = hn::Mul(sums, hn::Set(FloatTag(), c.scale));
    if (c.bias != nullptr) sums = hn::Add(sums, part.load(c.bias + column));
    if (c.addend != nullptr) sums = hn::Add(sums, part.load(c.addend + at));
    part.store(sums, c.data + at);
  };
  if (end - column >= kLanes) {
    store(WholeVector());
  } else if (end > column) {
    store(FirstLanes{static_cast<size_t>(end - column)});
  }
}

// In straight-line code, which keeps arrays of vectors in registers.
template <int kCount, class Visit>
HWY_INLINE void unrolled(const Visit& visit) {
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) visit(i);
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE::compact
HWY_AFTER_NAMESPACE();

#endif
