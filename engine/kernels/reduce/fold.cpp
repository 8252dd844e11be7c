// Folds float32 in vectors of doubles, which keeps long sums accurate and still outruns memory.
#include "kernels/reduce/fold.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/fold.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

// Memory is the limit, so wider vectors would only leave more rows and tails to scalar code.
constexpr size_t kVectorBytes = 32;

using D = hn::CappedTag<double, kVectorBytes / sizeof(double)>;
using V = hn::Vec<D>;
constexpr D d;
constexpr int64_t kLanes = hn::MaxLanes(d);

template <Fold kFold>
HWY_INLINE V fold_lanes(V total, V x) {
  if constexpr (kFold == Fold::Max) return hn::IfThenElse(hn::IsNaN(x), x, at_least(total, x));
  if constexpr (kFold == Fold::Min) return hn::IfThenElse(hn::IsNaN(x), x, at_most(total, x));
  if constexpr (kFold == Fold::Product) return hn::Mul(total, x);
  if constexpr (kFold == Fold::SumOfSquares) return hn::MulAdd(x, x, total);
  return hn::Add(total, kFold == Fold::SumOfMagnitudes ? hn::Abs(x) : x);
}

template <Fold kFold>
HWY_INLINE V fold_next(V total, const float* source) {
  return fold_lanes<kFold>(total, hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), source)));
}

template <Fold kFold>
double fold_row(const float* row, int64_t length) {
  constexpr Fold kJoin = joining(kFold);
  double total = empty_total<kFold, float>();
  int64_t i = 0;
  if (length >= 2 * kLanes) {
    V first = hn::Set(d, total);
    V second = first;
    V third = first;
    V fourth = first;
    for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
      first = fold_next<kFold>(first, row + i);
      second = fold_next<kFold>(second, row + i + kLanes);
      third = fold_next<kFold>(third, row + i + 2 * kLanes);
      fourth = fold_next<kFold>(fourth, row + i + 3 * kLanes);
    }
    for (; i + kLanes <= length; i += kLanes) first = fold_next<kFold>(first, row + i);
    HWY_ALIGN double lanes[kLanes];
    hn::Store(fold_lanes<kJoin>(fold_lanes<kJoin>(first, second), fold_lanes<kJoin>(third, fourth)), d,
              lanes);
    for (const double lane : lanes) total = fold_one<kJoin>(total, lane);
  }
  for (; i < length; ++i) total = fold_one<kFold, double>(total, row[i]);
  return total;
}

// Nothing is rounded, so this can stay in float32, and may see an element twice.
template <Fold kFold>
double extreme_of_row(const float* row, int64_t length) {
  const hn::CappedTag<float, kVectorBytes / sizeof(float)> floats;
  constexpr int64_t kWidth = hn::MaxLanes(floats);
  if (length < 2 * kWidth) return fold_row<kFold>(row, length);
  auto first = hn::LoadU(floats, row + length - 2 * kWidth);
  auto second = hn::LoadU(floats, row + length - kWidth);
  auto has_nan = hn::IsEitherNaN(first, second);
  for (int64_t i = 0; i + 2 * kWidth < length; i += 2 * kWidth) {
    const auto a = hn::LoadU(floats, row + i);
    const auto b = hn::LoadU(floats, row + i + kWidth);
    has_nan = hn::Or(has_nan, hn::IsEitherNaN(a, b));
    first = kFold == Fold::Max ? hn::Max(first, a) : hn::Min(first, a);
    second = kFold == Fold::Max ? hn::Max(second, b) : hn::Min(second, b);
  }
  if (!hn::AllFalse(floats, has_nan)) return NAN;
  return kFold == Fold::Max ? hn::ReduceMax(floats, hn::Max(first, second))
                            : hn::ReduceMin(floats, hn::Min(first, second));
}

template <Fold kFold, int kRows>
void fold_columns(const float* rows, int64_t stride, double* totals, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    V total = hn::LoadU(d, totals + i);
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) total = fold_next<kFold>(total, rows + row * stride + i);
    hn::StoreU(total, d, totals + i);
  }
  for (; i < count; ++i) {
    for (int row = 0; row < kRows; ++row)
      totals[i] = fold_one<kFold, double>(totals[i], rows[row * stride + i]);
  }
}

template <Fold kFold>
void fold_floats(const FoldTask& task) {
  const auto* source = static_cast<const float*>(task.source);
  auto* totals = static_cast<double*>(task.totals);
  if (task.stride == 1) {
    constexpr auto fold = kFold == Fold::Max || kFold == Fold::Min ? extreme_of_row<kFold> : fold_row<kFold>;
    for (int64_t i = 0; i < task.count; ++i) totals[i] = fold(source + i * task.step, task.length);
    return;
  }
  std::fill_n(totals, task.count, empty_total<kFold, float>());
  int64_t row = 0;
  for (; row + 4 <= task.length; row += 4)
    fold_columns<kFold, 4>(source + row * task.stride, task.stride, totals, task.count);
  for (; row < task.length; ++row)
    fold_columns<kFold, 1>(source + row * task.stride, task.stride, totals, task.count);
}

FoldFunction find_fold(Fold fold) {
  return with_fold(fold, []<Fold kFold>() -> FoldFunction { return fold_floats<kFold>; });
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(find_fold);

FoldFunction float32_fold_function(Fold fold) { return HWY_DYNAMIC_DISPATCH(find_fold)(fold); }

}  // namespace onnxrun::kernels
#endif
