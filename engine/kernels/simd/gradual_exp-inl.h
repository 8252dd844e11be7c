// The exponential for results that a model sees, and may take the logarithm of.
#if defined(ONNXRUN_KERNELS_GRADUAL_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_GRADUAL_EXP_INL_H
#undef ONNXRUN_KERNELS_GRADUAL_EXP_INL_H
#else
#define ONNXRUN_KERNELS_GRADUAL_EXP_INL_H
#endif

#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

// Unlike `exp`, this goes down through the subnormals.
template <class D, class V>
HWY_INLINE V gradual_exp(D d, V x) {
  V rounded;
  const V f = exp_fraction(d, clip(d, x, -104, 89), rounded);
  // 2^n is applied in two halves, each of which is a normal float.
  const V rounder = hn::Set(d, kExponentRounder);
  const V first = hn::MulAdd(hn::Sub(rounded, rounder), hn::Set(d, 0.5F), rounder);
  const V second = hn::Add(hn::Sub(rounded, first), rounder);
  // Masked scores are common, and an underflow is slow, so what must be zero gets there without one.
  const V scale = hn::IfThenZeroElse(hn::Le(x, hn::Set(d, -104)), power_of_two(d, first));
  return hn::Mul(hn::MulAdd(f, scale, scale), power_of_two(d, second));
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
