#include "kernels/detection/box_set.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/detection/box_set.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

bool any_hides(std::span<const BoxSet::Batch> batches, const Box box, float limit) {
  const FloatTag d;
  const FloatVector area = hn::Set(d, (box.right - box.left) * (box.bottom - box.top));
  for (const BoxSet::Batch& batch : batches) {
    for (size_t i = 0; i < kMostLanes; i += hn::Lanes(d)) {
      const FloatVector left = hn::LoadU(d, &batch.left[i]);
      const FloatVector right = hn::LoadU(d, &batch.right[i]);
      const FloatVector top = hn::LoadU(d, &batch.top[i]);
      const FloatVector bottom = hn::LoadU(d, &batch.bottom[i]);
      const FloatVector width =
          hn::Sub(hn::Min(right, hn::Set(d, box.right)), hn::Max(left, hn::Set(d, box.left)));
      const FloatVector height =
          hn::Sub(hn::Min(bottom, hn::Set(d, box.bottom)), hn::Max(top, hn::Set(d, box.top)));
      const FloatVector shared = hn::Mul(width, height);
      const FloatVector both = hn::Add(hn::Mul(hn::Sub(right, left), hn::Sub(bottom, top)), area);
      const auto overlap = hn::And(hn::Gt(width, hn::Zero(d)), hn::Gt(height, hn::Zero(d)));
      const FloatVector ratio = hn::IfThenElseZero(overlap, hn::Div(shared, hn::Sub(both, shared)));
      if (!hn::AllFalse(d, hn::Gt(ratio, hn::Set(d, limit)))) return true;
    }
  }
  return false;
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(any_hides);

BoxSet::BoxSet(std::span<const Box> expected, float overlap_limit) : overlap_limit_(overlap_limit) {
  constexpr double kLeastBoxes = 32;  // for each strip
  if (overlap_limit < 0) return;      // then boxes hide each other at any distance
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  double widths = 0;
  for (const Box& box : expected) {
    low = std::min<double>(low, box.left);
    high = std::max<double>(high, box.right);
    widths += std::abs(box.right - box.left);
  }
  const auto count = static_cast<double>(expected.size());
  const double strips = std::floor(std::min((high - low) * count / widths, count / kLeastBoxes));
  if (!std::isfinite(widths) || !(strips > 1)) return;
  origin_ = low;
  strips_per_unit_ = strips / (high - low);
  strips_.resize(static_cast<size_t>(strips));
}

int64_t BoxSet::strip_at(float x) const {
  const double place = (x - origin_) * strips_per_unit_;
  return place > 0 ? static_cast<int64_t>(std::min(place, static_cast<double>(strips_.size() - 1))) : 0;
}

bool BoxSet::add_unless_hidden(const Box& box) {
  const int64_t first = strip_at(box.left);
  const int64_t last = strip_at(box.right);
  for (int64_t index = first; index <= last; ++index) {
    if (HWY_DYNAMIC_DISPATCH(any_hides)(strips_[index].batches, box, overlap_limit_)) return false;
  }
  for (int64_t index = first; index <= last; ++index) {
    Strip& strip = strips_[index];
    const int64_t lane = strip.count++ % kMostLanes;
    Batch& batch = lane == 0 ? strip.batches.emplace_back() : strip.batches.back();
    batch.left[lane] = box.left;
    batch.right[lane] = box.right;
    batch.top[lane] = box.top;
    batch.bottom[lane] = box.bottom;
  }
  return true;
}

}  // namespace onnxrun::kernels
#endif
