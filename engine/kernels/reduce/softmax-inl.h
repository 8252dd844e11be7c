// The passes of a softmax over one row, which attention shares.
#if defined(ONNXRUN_KERNELS_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_SOFTMAX_INL_H
#undef ONNXRUN_KERNELS_SOFTMAX_INL_H
#else
#define ONNXRUN_KERNELS_SOFTMAX_INL_H
#endif

#include <limits>

#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

inline constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

// Passes over NaN, which reaches the results through the sum.
HWY_INLINE float row_max(const float* row, int64_t size) {
  const FloatTag d;
  const FloatVector lowest = hn::Set(d, kMinusInfinity);
  FloatVector highest = lowest;
  for_each_vector(size, [&](int64_t i, auto part)
                            HWY_ATTR { highest = at_least(highest, part.load_or(lowest, row + i)); });
  return hn::ReduceMax(d, highest);
}

// The sum of e^(row - shift). The terms go to `terms`, which may be `row` or null.
HWY_FLATTEN inline float sum_of_exponentials(const float* row, int64_t size, float shift, float* terms) {
  const FloatTag d;
  FloatVector sum = hn::Zero(d);
  int64_t first = 0;
  for (const auto step = static_cast<int64_t>(4 * hn::Lanes(d)); first + step <= size; first += step) {
    const auto four = exp(d, each([&](FloatVector v) HWY_ATTR { return hn::Sub(v, hn::Set(d, shift)); },
                                  load_four(d, row + first)));
    if (terms != nullptr) store_four(four, d, terms + first);
    sum = hn::Add(sum, hn::Add(hn::Add(four.a, four.b), hn::Add(four.c, four.e)));
  }
  for_each_vector(size - first, [&](int64_t offset, auto part) HWY_ATTR {
    const int64_t i = first + offset;
    const FloatVector term =
        exp(d, hn::Sub(part.load_or(hn::Set(d, kMinusInfinity), row + i), hn::Set(d, shift)));
    if (terms != nullptr) part.store(term, terms + i);
    sum = hn::Add(sum, term);
  });
  return hn::ReduceSum(d, sum);
}

HWY_INLINE void scale_row(float* row, int64_t size, float factor) {
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    part.store(hn::Mul(part.load(row + i), hn::Set(FloatTag(), factor)), row + i);
  });
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
