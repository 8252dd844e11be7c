// How the matrix and convolution kernels finish and store their results.
#if defined(ONNXRUN_KERNELS_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_EPILOGUE_INL_H
#undef ONNXRUN_KERNELS_EPILOGUE_INL_H
#else
#define ONNXRUN_KERNELS_EPILOGUE_INL_H
#endif

#include <limits>

#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

// Relu and Clip are two instructions, cheap enough to apply to every result in its register. Any other
// activation is left as the `rest`, for a second pass over results that are still in the L1 cache.
struct SplitActivation {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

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

  bool clips() const { return low != -kInfinity || high != kInfinity; }
  bool has_rest() const { return rest.kind != Activation::Kind::None; }

  float low = -kInfinity;
  float high = kInfinity;
  Activation rest;
};

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
