#include "kernels/elementwise/quantize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/quantize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::Rebind<int32_t, decltype(kFloats)> kWords;
constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;

HWY_FLATTEN void quantize_run(const float* x, int64_t count, float scale, int zero, Interval limits,
                              uint8_t* y) {
  const auto low = hn::Set(kFloats, limits.low - static_cast<float>(zero));
  const auto high = hn::Set(kFloats, limits.high - static_cast<float>(zero));
  const auto quantized = [&](auto values) HWY_ATTR {
    const auto steps = hn::Div(values, hn::Set(kFloats, scale));
    const auto kept = hn::Min(hn::IfThenElse(hn::Gt(steps, low), steps, low), high);
    const auto words = hn::Add(hn::NearestInt(kept), hn::Set(kWords, zero));
    return hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<decltype(kWords)>(), words));
  };
  const int64_t lanes = hn::Lanes(kFloats);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(quantized(hn::LoadU(kFloats, x + i)), kBytes, y + i);
  hn::StoreN(quantized(hn::LoadN(kFloats, x + i, count - i)), kBytes, y + i, count - i);
}

void dequantize_run(const uint8_t* x, bool is_signed, int64_t count, float scale, int zero, float* y) {
  // Flipping the top bit of a signed byte adds 128 and makes it unsigned.
  const uint8_t flip = is_signed ? 0x80 : 0;
  const auto restored = [&](auto bytes) HWY_ATTR {
    const auto words = hn::PromoteTo(kWords, hn::Xor(bytes, hn::Set(kBytes, flip)));
    const auto steps = hn::ConvertTo(kFloats, hn::Sub(words, hn::Set(kWords, zero + flip)));
    return hn::Mul(steps, hn::Set(kFloats, scale));
  };
  const int64_t lanes = hn::Lanes(kFloats);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(restored(hn::LoadU(kBytes, x + i)), kFloats, y + i);
  hn::StoreN(restored(hn::LoadN(kBytes, x + i, count - i)), kFloats, y + i, count - i);
}

Interval extent_of_run(const float* x, int64_t count) {
  auto low = hn::Zero(kFloats);
  auto high = low;
  const auto include = [&](auto values) HWY_ATTR {
    const auto numbers = hn::IfThenZeroElse(hn::IsNaN(values), values);
    low = hn::Min(low, numbers);
    high = hn::Max(high, numbers);
  };
  const int64_t lanes = hn::Lanes(kFloats);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) include(hn::LoadU(kFloats, x + i));
  include(hn::LoadN(kFloats, x + i, count - i));
  return {hn::ReduceMin(kFloats, low), hn::ReduceMax(kFloats, high)};
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(quantize_run);
HWY_EXPORT(dequantize_run);
HWY_EXPORT(extent_of_run);

void quantize(const float* x, int64_t count, float scale, int zero, Interval limits, uint8_t* y) {
  HWY_DYNAMIC_DISPATCH(quantize_run)(x, count, scale, zero, limits, y);
}

void dequantize(const uint8_t* x, bool is_signed, int64_t count, float scale, int zero, float* y) {
  HWY_DYNAMIC_DISPATCH(dequantize_run)(x, is_signed, count, scale, zero, y);
}

Interval extent_with_zero(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(extent_of_run)(x, count);
}

}  // namespace onnxrun::kernels
#endif
