// One loop body for both the whole vectors of a row of floats and its tail.
#if defined(ONNXRUN_KERNELS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_LANES_INL_H
#undef ONNXRUN_KERNELS_LANES_INL_H
#else
#define ONNXRUN_KERNELS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/simd/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kMostLanes>;
using FloatVector = hn::Vec<FloatTag>;

// Whether a masked load or store costs no more than a whole one.
inline constexpr bool kMasksCheaply = hn::MaxLanes(FloatTag()) == 16;

// Stores the first `count` lanes, or all. AVX2's masked store is many times slower than this on AMD.
template <class V>
HWY_INLINE void store_first(V vector, float* target, int64_t count) {
  const hn::DFromV<V> d;
  if (count >= static_cast<int64_t>(hn::Lanes(d))) {
    hn::StoreU(vector, d, target);
  } else if constexpr (hn::MaxLanes(d) == 16) {
    hn::StoreN(vector, d, target, count);
  } else if constexpr (hn::MaxLanes(d) > 1) {
    const hn::Half<decltype(d)> half;
    const auto lanes = static_cast<int64_t>(hn::Lanes(half));
    store_first(hn::LowerHalf(half, vector), target, count);
    if (count > lanes) store_first(hn::UpperHalf(half, vector), target + lanes, count - lanes);
  }
}

struct WholeVector {
  static HWY_INLINE FloatVector load(const float* from) { return hn::LoadU(FloatTag(), from); }
  static HWY_INLINE FloatVector load_or(FloatVector /*rest*/, const float* from) { return load(from); }
  static HWY_INLINE void store(FloatVector value, float* to) { hn::StoreU(value, FloatTag(), to); }
};

// The other lanes load as zero, or as those of `rest`.
struct FirstLanes {
  size_t count;

  HWY_INLINE FloatVector load(const float* from) const { return hn::LoadN(FloatTag(), from, count); }
  HWY_INLINE FloatVector load_or(FloatVector rest, const float* from) const {
    return hn::LoadNOr(rest, FloatTag(), from, count);
  }
  HWY_INLINE void store(FloatVector value, float* to) const { store_first(value, to, count); }
};

// Calls `body(offset, part)` for each vector of a row, `part` being one of the two above.
template <class Body>
HWY_INLINE __attribute__((flatten)) void for_each_vector(int64_t size, const Body& body) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(FloatTag()));
  int64_t offset = 0;
  for (; offset + lanes <= size; offset += lanes) body(offset, WholeVector());
  if (offset < size) body(offset, FirstLanes{static_cast<size_t>(size - offset)});
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
