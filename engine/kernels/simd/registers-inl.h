// What the shape of a tile of sums depends on.
#if defined(ONNXRUN_KERNELS_REGISTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_REGISTERS_INL_H
#undef ONNXRUN_KERNELS_REGISTERS_INL_H
#else
#define ONNXRUN_KERNELS_REGISTERS_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

inline constexpr int kVectorRegisters = HWY_TARGET <= HWY_AVX3 || (HWY_TARGET & HWY_ALL_NEON) != 0 ? 32 : 16;

// Whether multiply_add_lane is one instruction, on vectors of four floats.
inline constexpr bool kMultipliesByLane = (HWY_TARGET & HWY_ALL_NEON) != 0;

// sum + a[kLane] * b. Left to itself, GCC copies a tile's sums from register to register.
template <int kLane, class V>
HWY_INLINE V multiply_add_lane(V a, V b, V sum) {
#if HWY_TARGET & HWY_ALL_NEON
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(b.raw), "w"(a.raw), "n"(kLane));
  return sum;
#else
  return hwy::HWY_NAMESPACE::MulAdd(hwy::HWY_NAMESPACE::BroadcastLane<kLane>(a), b, sum);
#endif
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
