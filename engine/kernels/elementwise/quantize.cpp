#include "kernels/elementwise/quantize.h"

#include <algorithm>
#include <cmath>

#include "core/system/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/quantize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

void quantize_run(const float* x, int64_t count, Quantization to, Interval limits, uint8_t* y) {
  const Rounding round(to, limits);
  const FloatVector scale = hn::Set(kFloats, to.scale);
  float rest[kPanel] = {};
  for (int64_t i = 0; i < count; i += kPanel) {
    const float* from = x + i;
    if (HWY_UNLIKELY(count - i < kPanel)) from = std::copy(from, x + count, rest) - (count - i);
    store_panel(round(hn::Div(hn::LoadU(kFloats, from), scale),
                      hn::Div(hn::LoadU(kFloats, from + kWordLanes), scale)),
                y + i, count - i);
  }
}

void dequantize_run(const uint8_t* x, int64_t count, Quantization from, float* y) {
  const Centring centre(from);
  const FloatVector scale = hn::Set(kFloats, from.scale);
  float rest[kPanel];
  for (int64_t i = 0; i < count; i += kPanel) {
    const Halves steps = centre(load_panel(x + i, count - i));
    float* to = count - i < kPanel ? rest : y + i;
    hn::StoreU(hn::Mul(hn::ConvertTo(kFloats, hn::PromoteLowerTo(kWords, steps)), scale), kFloats, to);
    hn::StoreU(hn::Mul(hn::ConvertTo(kFloats, hn::PromoteUpperTo(kWords, steps)), scale), kFloats,
               to + kWordLanes);
  }
  std::copy_n(rest, count % kPanel, y + count - count % kPanel);
}

Interval extent_of_run(const float* x, int64_t count) {
  FloatVector low = hn::Zero(kFloats);
  FloatVector high = low;
  FloatVector other_low = low;
  FloatVector other_high = low;
  int64_t i = 0;
  for (; i + kPanel <= count; i += kPanel) {
    const FloatVector first = hn::LoadU(kFloats, x + i);
    const FloatVector second = hn::LoadU(kFloats, x + i + kWordLanes);
    low = at_most(low, first);
    high = at_least(high, first);
    other_low = at_most(other_low, second);
    other_high = at_least(other_high, second);
  }
  Interval extent{hn::ReduceMin(kFloats, hn::Min(low, other_low)),
                  hn::ReduceMax(kFloats, hn::Max(high, other_high))};
  for (; i < count; ++i) extent = {std::min(extent.low, x[i]), std::max(extent.high, x[i])};
  return extent;
}

// A shuffle looks up 16 values, and gives zero for a negative index. So the changes of all the rows of the
// table up to a byte's own add up to its value.
void look_up(const uint8_t* values, const uint8_t* changes, const uint8_t* x, int64_t count, uint8_t* y) {
  int64_t i = 0;
  for (; kShufflesByNibble && i + kByteLanes <= count; i += kByteLanes) {
    const Bytes bytes = hn::LoadU(kBytes, x + i);
    Bytes index = hn::And(bytes, hn::Set(kBytes, 0x7F));
    Bytes lower = hn::Zero(kBytes);
    Bytes upper = lower;
#pragma GCC unroll 8
    for (int row = 0; row < 128; row += 16) {
      lower = hn::Xor(lower, hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, changes + row), index));
      upper = hn::Xor(upper, hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, changes + 128 + row), index));
      index = accumulate(index, hn::Set(kBytes, 256 - 16));
    }
    const auto chosen = hn::IfNegativeThenElse(
        hn::BitCast(kSignedBytes, bytes), hn::BitCast(kSignedBytes, upper), hn::BitCast(kSignedBytes, lower));
    hn::StoreU(hn::BitCast(kBytes, chosen), kBytes, y + i);
  }
  for (; i < count; ++i) y[i] = values[x[i]];
}

// Takes each of a word's four bytes in turn, so that nothing has to move between lanes.
template <bool kAdds>
HWY_INLINE void combine(ByteArithmetic how, const uint8_t* first, const uint8_t* second, int64_t rows,
                        int64_t count, uint8_t* y) {
  const Rounding rounding(how.result, how.limits);
  const auto load = [](const uint8_t* from, int64_t size, const Quantization& q) HWY_ATTR {
    return hn::BitCast(kWords, hn::Xor(load_bytes(from, size), hn::Set(kBytes, q.flip())));
  };
  const auto restored = [](Words words, int shift, const Quantization& q) HWY_ATTR {
    const Words byte = hn::And(hn::ShiftRightSame(words, shift), hn::Set(kWords, 0xFF));
    return hn::Mul(hn::ConvertTo(kFloats, hn::Sub(byte, hn::Set(kWords, q.unsigned_zero()))),
                   hn::Set(kFloats, q.scale));
  };
  for (int64_t row = 0; row < rows; ++row, first += count, y += count) {
    for (int64_t i = 0; i < count; i += kByteLanes) {
      const Words a_words = load(first + i, count - i, how.a);
      const Words b_words = load(second + i, count - i, how.b);
      Words words = hn::Zero(kWords);
#pragma GCC unroll 4
      for (int shift = 0; shift < 32; shift += 8) {
        const FloatVector a = restored(a_words, shift, how.a);
        const FloatVector b = restored(b_words, shift, how.b);
        const FloatVector steps =
            hn::Div(kAdds ? hn::Add(a, b) : hn::Mul(a, b), hn::Set(kFloats, how.result.scale));
        words = hn::Or(words, hn::ShiftLeftSame(rounding.round(steps), shift));
      }
      const Bytes bytes = hn::Xor(hn::BitCast(kBytes, words), hn::Set(kBytes, how.result.flip()));
      if (HWY_LIKELY(count - i >= kByteLanes)) {
        hn::StoreU(bytes, kBytes, y + i);
      } else {
        hn::StoreN(bytes, kBytes, y + i, count - i);
      }
    }
  }
}

HWY_FLATTEN void combine_rows(const ByteArithmetic& how, const uint8_t* first, const uint8_t* second,
                              int64_t rows, int64_t count, uint8_t* y) {
  if (how.kind == ByteArithmetic::Kind::Add) return combine<true>(how, first, second, rows, count, y);
  combine<false>(how, first, second, rows, count, y);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(quantize_run);
HWY_EXPORT(dequantize_run);
HWY_EXPORT(extent_of_run);
HWY_EXPORT(look_up);
HWY_EXPORT(combine_rows);

void quantize(const float* x, int64_t count, float scale, int zero, Interval limits, uint8_t* y) {
  HWY_DYNAMIC_DISPATCH(quantize_run)(x, count, {scale, zero, limits.low < 0}, limits, y);
}

void dequantize(const uint8_t* x, bool is_signed, int64_t count, float scale, int zero, float* y) {
  HWY_DYNAMIC_DISPATCH(dequantize_run)(x, count, {scale, zero, is_signed}, y);
}

Interval extent_with_zero(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(extent_of_run)(x, count);
}

Quantization quantize_dynamically(const float* x, int64_t count, uint8_t* y) {
  constexpr int64_t kParts = 16;
  constexpr float kHighest = 255;
  std::array<Interval, kParts> parts;
  parallel_ranges(kParts, count / kParts + 1, [&](int64_t begin, int64_t end) {
    const int64_t first = count * begin / kParts;
    parts[begin] = extent_with_zero(x + first, count * end / kParts - first);
  });
  Interval whole;
  for (const Interval& part : parts) whole = {std::min(whole.low, part.low), std::max(whole.high, part.high)};

  const float scale = whole.high == whole.low ? 1 : (whole.high - whole.low) / kHighest;
  const auto zero = static_cast<int>(std::nearbyint(std::min(std::max(0.0F, -whole.low / scale), kHighest)));
  parallel_ranges(y != nullptr ? count : 0, 1, [&](int64_t begin, int64_t end) {
    quantize(x + begin, end - begin, scale, zero, {0, kHighest}, y + begin);
  });
  return {scale, zero};
}

ByteTable::ByteTable(const Values& values) : values_(values), changes_(values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 128 >= 16) changes_[i] ^= values[i - 16];
  }
}

void ByteTable::apply(const uint8_t* x, int64_t count, uint8_t* y) const {
  HWY_DYNAMIC_DISPATCH(look_up)(values_.data(), changes_.data(), x, count, y);
}

void ByteArithmetic::apply(const uint8_t* first, const uint8_t* second, int64_t rows, int64_t count,
                           uint8_t* y) const {
  HWY_DYNAMIC_DISPATCH(combine_rows)(*this, first, second, rows, count, y);
}

}  // namespace onnxrun::kernels
#endif
