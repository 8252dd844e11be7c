#include "kernels/reduce/arg_best.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/arg_best.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostLines = 256;

void find_best(const float* x, int64_t lines, int64_t length, int64_t stride, float sign,
               int64_t* positions) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> di;
  HWY_ALIGN float best[kMostLines];
  HWY_ALIGN int32_t found[kMostLines] = {};
  std::fill_n(best, kMostLines, -std::numeric_limits<float>::infinity());
  for (int32_t position = 0; position < length; ++position) {
    const float* const row = x + position * stride;
    for_each_vector(lines, [&](int64_t i, auto part) HWY_ATTR {
      __builtin_prefetch(row + i + kMostLines, 0, 2);  // the rows are more streams than the hardware follows
      const FloatVector value = hn::Mul(part.load(row + i), hn::Set(d, sign));
      const FloatVector held = hn::Load(d, best + i);
      const auto stays = hn::Or(hn::Le(value, held), hn::IsNaN(held));
      hn::Store(hn::IfThenElse(stays, held, value), d, best + i);
      hn::Store(hn::IfThenElse(hn::RebindMask(di, stays), hn::Load(di, found + i), hn::Set(di, position)), di,
                found + i);
    });
  }
  std::copy_n(found, lines, positions);
}

void find_best_across(const float* x, int64_t lines, int64_t length, int64_t stride, bool largest,
                      int64_t* positions) {
  for (int64_t first = 0; first < lines; first += kMostLines)
    find_best(x + first, std::min(kMostLines, lines - first), length, stride, largest ? 1 : -1,
              positions + first);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(find_best_across);

void find_best_across(const float* x, int64_t lines, int64_t length, int64_t stride, bool largest,
                      int64_t* positions) {
  HWY_DYNAMIC_DISPATCH(find_best_across)(x, lines, length, stride, largest, positions);
}

}  // namespace onnxrun::kernels
#endif
