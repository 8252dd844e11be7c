#include "kernels/detection/blend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/detection/blend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void blend_bins(const float* pixels, const BinTaps& rows, const BinTaps& columns, float scale,
                            float* sums) {
  const FloatTag d;
  constexpr int64_t kLanes = hn::MaxLanes(FloatTag());
  constexpr int kVectors = kBlendedChannels / kLanes;
  for (size_t row = 1; row < rows.starts.size(); ++row) {
    for (size_t column = 1; column < columns.starts.size(); ++column, sums += kBlendedChannels) {
      FloatVector totals[kVectors];
      for_each_sum<1, kVectors>([&](int, int v) HWY_ATTR { totals[v] = hn::Zero(d); });
      for (size_t y = rows.starts[row - 1]; y < rows.starts[row]; ++y) {
        for (size_t x = columns.starts[column - 1]; x < columns.starts[column]; ++x) {
          const float* const pixel = pixels + rows.all[y].offset + columns.all[x].offset;
          const FloatVector weight = hn::Set(d, scale * rows.all[y].weight * columns.all[x].weight);
          for_each_sum<1, kVectors>([&](int, int v) HWY_ATTR {
            totals[v] = hn::MulAdd(hn::LoadU(d, pixel + v * kLanes), weight, totals[v]);
          });
        }
      }
      for_each_sum<1, kVectors>([&](int, int v) HWY_ATTR { hn::StoreU(totals[v], d, sums + v * kLanes); });
    }
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(blend_bins);

void blend_bins(const float* pixels, const BinTaps& rows, const BinTaps& columns, float scale, float* sums) {
  HWY_DYNAMIC_DISPATCH(blend_bins)(pixels, rows, columns, scale, sums);
}

}  // namespace onnxrun::kernels
#endif
