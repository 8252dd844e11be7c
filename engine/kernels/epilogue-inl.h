// How the matrix and convolution kernels finish and store their results.
#if defined(ONNXRUN_KERNELS_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_EPILOGUE_INL_H
#undef ONNXRUN_KERNELS_EPILOGUE_INL_H
#else
#define ONNXRUN_KERNELS_EPILOGUE_INL_H
#endif

#include <limits>

#include "kernels/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

// Relu and Clip are two instructions, cheap enough to apply to every result in its register. Any other
// activation is left as the `rest`, for a second pass over results that are still in the L1 cache.
struct SplitActivation {
  SplitActivation() = default;
  explicit SplitActivation(const Activation& activation) {
    if (activation.kind == Activation::Kind::Relu) {
      low = 0;
    } else if (activation.kind == Activation::Kind::Clip) {
      low = activation.alpha;
      high = activation.beta;
    } else {
      rest = activation;
    }
  }

  bool has_rest() const { return rest.kind != Activation::Kind::None; }

  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Activation rest;
};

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

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
