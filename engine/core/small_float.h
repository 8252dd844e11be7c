// The bits of the floats that are narrower than float32. Encoding rounds to nearest, ties to even.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/convert.h"

namespace onnxrun {

struct FloatFormat {
  enum class Specials { InfinityAndNaN, NaNAtTop, NaNAtMinusZero, None };

  int bits;
  int mantissa_bits;
  int bias;
  uint32_t largest;  // the code of the largest finite value
  Specials specials;

  constexpr uint32_t sign_bit() const { return 1U << (bits - 1); }
  constexpr int dropped_bits() const { return 23 - mantissa_bits; }
  constexpr uint32_t rebias() const { return static_cast<uint32_t>(127 - bias) << 23; }
  // The float32 whose last place is worth as much as this format's smallest step.
  constexpr float subnormal_base() const {
    return std::bit_cast<float>(rebias() + ((dropped_bits() + 1) << 23));
  }
};

inline constexpr FloatFormat kFloat16{16, 10, 15, 0x7BFF, FloatFormat::Specials::InfinityAndNaN};
inline constexpr FloatFormat kFloat8E4M3FN{8, 3, 7, 0x7E, FloatFormat::Specials::NaNAtTop};
inline constexpr FloatFormat kFloat8E4M3FNUZ{8, 3, 8, 0x7F, FloatFormat::Specials::NaNAtMinusZero};
inline constexpr FloatFormat kFloat8E5M2{8, 2, 15, 0x7B, FloatFormat::Specials::InfinityAndNaN};
inline constexpr FloatFormat kFloat8E5M2FNUZ{8, 2, 16, 0x7F, FloatFormat::Specials::NaNAtMinusZero};
inline constexpr FloatFormat kFloat6E2M3{6, 3, 1, 0x1F, FloatFormat::Specials::None};
inline constexpr FloatFormat kFloat6E3M2{6, 2, 3, 0x1F, FloatFormat::Specials::None};
inline constexpr FloatFormat kFloat4E2M1{4, 1, 1, 0x7, FloatFormat::Specials::None};

constexpr uint32_t shift_right_rounding(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

template <const FloatFormat& kFormat>
float decode_float(uint32_t code) {
  using enum FloatFormat::Specials;
  const uint32_t magnitude = code & (kFormat.sign_bit() - 1);
  float value = std::bit_cast<float>((magnitude << kFormat.dropped_bits()) + kFormat.rebias());
  if (magnitude >> kFormat.mantissa_bits == 0) {
    constexpr float kBase = kFormat.subnormal_base();
    value = std::bit_cast<float>(std::bit_cast<uint32_t>(kBase) + magnitude) - kBase;
  }
  if (magnitude > kFormat.largest) {
    value = kFormat.specials == InfinityAndNaN && magnitude == kFormat.largest + 1 ? INFINITY : NAN;
  }
  if (kFormat.specials == NaNAtMinusZero && code == kFormat.sign_bit()) return NAN;
  return (code & kFormat.sign_bit()) != 0 ? -value : value;
}

// Only the 8-bit formats heed `saturate`.
template <const FloatFormat& kFormat>
uint32_t encode_float(float value, bool saturate) {
  using enum FloatFormat::Specials;
  const uint32_t sign = std::signbit(value) ? kFormat.sign_bit() : 0;
  const bool has_top_nan = kFormat.specials == InfinityAndNaN || kFormat.specials == NaNAtTop;
  const uint32_t quiet_bit = 1U << (kFormat.mantissa_bits - 1);
  const uint32_t nan = has_top_nan ? sign | (kFormat.largest + 1) | quiet_bit : kFormat.sign_bit();
  if (std::isnan(value)) return nan;

  constexpr float kBase = kFormat.subnormal_base();
  const auto bits = std::bit_cast<uint32_t>(std::abs(value));
  const uint32_t code =
      bits < kFormat.rebias() + (1U << 23)
          ? std::bit_cast<uint32_t>(std::abs(value) + kBase) - std::bit_cast<uint32_t>(kBase)
          : shift_right_rounding(bits - kFormat.rebias(), kFormat.dropped_bits());
  if (code == 0 && kFormat.specials == NaNAtMinusZero) return 0;
  if (code <= kFormat.largest) return sign | code;
  if (kFormat.specials == None || (saturate && kFormat.bits == 8)) return sign | kFormat.largest;
  return kFormat.specials == InfinityAndNaN ? sign | (kFormat.largest + 1) : nan;
}

inline float decode_bfloat16(uint32_t code) { return std::bit_cast<float>(code << 16); }

inline uint32_t encode_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return is_nan ? (bits >> 16) | 0x40 : shift_right_rounding(bits, 16);
}

// float8_e8m0 is a bare exponent: 2^(code - 127), with neither sign nor zero.
inline float decode_e8m0(uint32_t code) {
  if (code == 0) return 0x1p-127F;
  return code == 0xFF ? NAN : std::bit_cast<float>(code << 23);
}

inline uint32_t encode_e8m0(float value, CastRules rules) {
  const float magnitude = std::abs(value);
  if (std::isnan(value)) return 0xFF;
  if (magnitude < 0x1p-127F) return rules.saturate ? 0 : 0xFF;
  if (magnitude > 0x1p127F) return rules.saturate ? 0xFE : 0xFF;
  const uint32_t below = std::bit_cast<uint32_t>(magnitude) >> 23;
  const float excess = magnitude / decode_e8m0(below);
  const bool up = rules.rounding == CastRules::Rounding::Up
                      ? excess > 1
                      : rules.rounding == CastRules::Rounding::Nearest && excess >= 1.5F;
  return up ? below + 1 : below;
}

}  // namespace onnxrun
