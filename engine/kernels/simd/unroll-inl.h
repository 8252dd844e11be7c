// Straight-line code over a tile of sums, which keeps them in registers.
#if defined(ONNXRUN_KERNELS_UNROLL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_UNROLL_INL_H
#undef ONNXRUN_KERNELS_UNROLL_INL_H
#else
#define ONNXRUN_KERNELS_UNROLL_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

// Calls `visit(row, vector)`.
template <int kRows, int kVectors, class Visit>
HWY_INLINE void for_each_sum(const Visit& visit) {
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) visit(r, v);
  }
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
