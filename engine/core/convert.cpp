// A conversion is up to three stages, each over a block of fixed length so that the compiler vectorises it:
// decode to a type that C++ has, change that type, and encode.
#include "core/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/number_text.h"
#include "core/small_float.h"
#include "core/system/threads.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace onnxrun {
namespace {

constexpr int64_t kBlock = 256;

using Stage = void (*)(const void* source, void* target, CastRules rules);

template <class From, class To, auto function>
void stage(const void* __restrict source, void* __restrict target, CastRules rules) {
  for (int64_t i = 0; i < kBlock; ++i) {
    if constexpr (std::is_invocable_v<decltype(function), From>) {
      static_cast<To*>(target)[i] = function(static_cast<const From*>(source)[i]);
    } else {
      static_cast<To*>(target)[i] = function(static_cast<const From*>(source)[i], rules);
    }
  }
}

// ONNX leaves a float beyond an integer's range undefined. Here NaN is 0, int32 and int64 saturate, and the
// other types wrap as they do in NumPy.
template <class To, class From>
To cast(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Signed = std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, int32_t>, int32_t, int64_t>;
    constexpr From kLimit = -static_cast<From>(std::numeric_limits<Signed>::min());
    if (std::abs(value) < kLimit) return static_cast<To>(static_cast<Signed>(value));
    if (std::isnan(value)) return 0;
    if (value < 0) return static_cast<To>(std::numeric_limits<Signed>::min());
    const bool fits = std::is_same_v<To, uint64_t> && value < 2 * kLimit;
    return fits ? static_cast<To>(value) : std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(value);
  }
}

// Rounds an inexact value to the neighbour whose last bit is set, so that rounding that again to a narrower
// float gives what one rounding would.
template <class From>
float round_to_odd(From value) {
  const auto nearest = static_cast<float>(value);
  // On aarch64 a long double is computed in software.
  using Exact = std::conditional_t<std::is_integral_v<From> && sizeof(From) == 8, long double, double>;
  const Exact excess = std::abs(static_cast<Exact>(value)) - std::abs(nearest);
  const auto bits = std::bit_cast<uint32_t>(nearest);
  if (excess > 0) return std::bit_cast<float>(bits | 1);
  return excess < 0 ? std::bit_cast<float>((bits - 1) | 1) : nearest;
}

template <int kBits, class Byte>
Byte keep_low_bits(Byte value) {
  return static_cast<Byte>(value << (8 - kBits)) >> (8 - kBits);
}

// How a type is held while it is converted.
struct Codec {
  DataType native;
  Stage decode = nullptr;
  Stage encode = nullptr;
};

template <class Bits, const FloatFormat& kFormat>
Codec small_float_codec() {
  constexpr auto encode = [](float x, CastRules rules) { return encode_float<kFormat>(x, rules.saturate); };
  return {DataType::Float32, stage<Bits, float, decode_float<kFormat>>, stage<float, Bits, encode>};
}

#ifdef __x86_64__
[[gnu::target("f16c")]] void decode_float16(const void* source, void* target, CastRules) {
  for (int64_t i = 0; i < kBlock / 8; ++i) {
    _mm256_storeu_ps(static_cast<float*>(target) + 8 * i,
                     _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(source) + i)));
  }
}

[[gnu::target("f16c")]] void encode_float16(const void* source, void* target, CastRules) {
  for (int64_t i = 0; i < kBlock / 8; ++i) {
    const __m256 wide = _mm256_loadu_ps(static_cast<const float*>(source) + 8 * i);
    _mm_storeu_si128(static_cast<__m128i*>(target) + i, _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT));
  }
}
#endif

Codec float16_codec() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("f16c")) return {DataType::Float32, decode_float16, encode_float16};
  return small_float_codec<uint16_t, kFloat16>();
#else
  return {DataType::Float32, stage<_Float16, float, cast<float, _Float16>>,
          stage<float, _Float16, cast<_Float16, float>>};
#endif
}

Codec codec_of(DataType dtype) {
  using enum DataType;
  switch (dtype) {
    case Float16:
      return float16_codec();
    case BFloat16:
      return {Float32, stage<uint16_t, float, decode_bfloat16>, stage<float, uint16_t, encode_bfloat16>};
    case Float8E4M3FN:
      return small_float_codec<uint8_t, kFloat8E4M3FN>();
    case Float8E4M3FNUZ:
      return small_float_codec<uint8_t, kFloat8E4M3FNUZ>();
    case Float8E5M2:
      return small_float_codec<uint8_t, kFloat8E5M2>();
    case Float8E5M2FNUZ:
      return small_float_codec<uint8_t, kFloat8E5M2FNUZ>();
    case Float6E2M3:
      return small_float_codec<uint8_t, kFloat6E2M3>();
    case Float6E3M2:
      return small_float_codec<uint8_t, kFloat6E3M2>();
    case Float4E2M1:
      return small_float_codec<uint8_t, kFloat4E2M1>();
    case Float8E8M0:
      return {Float32, stage<uint8_t, float, decode_e8m0>, stage<float, uint8_t, encode_e8m0>};
    case Int4:
      return {Int8, nullptr, stage<int8_t, int8_t, keep_low_bits<4, int8_t>>};
    case Int2:
      return {Int8, nullptr, stage<int8_t, int8_t, keep_low_bits<2, int8_t>>};
    case UInt4:
      return {UInt8, nullptr, stage<uint8_t, uint8_t, keep_low_bits<4, uint8_t>>};
    case UInt2:
      return {UInt8, nullptr, stage<uint8_t, uint8_t, keep_low_bits<2, uint8_t>>};
    case Bool:
      return {UInt8, stage<uint8_t, bool, cast<bool, uint8_t>>};
    default:
      return {dtype};
  }
}

// The stage between the native forms of two types, if they need one.
Stage change_of_type(DataType native, DataType to) {
  const Codec target = codec_of(to);
  if (to != DataType::Bool && native == target.native) return nullptr;
  Stage change = nullptr;
  Numbers::dispatch(native, [&]<class From>() {
    if (to == DataType::Bool) {
      change = stage<From, bool, cast<bool, From>>;
    } else if (is_float(to) && target.encode != nullptr && sizeof(From) >= sizeof(float)) {
      change = stage<From, float, round_to_odd<From>>;
    } else {
      Numbers::dispatch(target.native, [&]<class To>() { change = stage<From, To, cast<To, From>>; });
    }
  });
  return change;
}

void convert_numbers(const std::byte* source, DataType from, std::byte* target, DataType to, int64_t count,
                     CastRules rules) {
  const Codec codec = codec_of(from);
  const std::array stages{codec.decode, change_of_type(codec.native, to), codec_of(to).encode};
  const int64_t from_size = size_of(from);
  const int64_t to_size = size_of(to);
  parallel_ranges(ceil_div(count, kBlock), kBlock, [&](int64_t first, int64_t last) {
    alignas(kAlignment) std::byte buffers[2][kBlock * sizeof(double)];
    for (int64_t start = first * kBlock; start < std::min(count, last * kBlock); start += kBlock) {
      const int64_t length = std::min(kBlock, count - start);
      std::byte* current = buffers[0];
      std::byte* spare = buffers[1];
      if (length < kBlock) std::memset(current, 0, kBlock * from_size);
      std::memcpy(current, source + start * from_size, length * from_size);
      for (const Stage step : stages) {
        if (step == nullptr) continue;
        step(current, spare, rules);
        std::swap(current, spare);
      }
      std::memcpy(target + start * to_size, current, length * to_size);
    }
  });
}

template <class T>
void convert_text_through(const std::byte* source, DataType from, std::byte* target, DataType to,
                          int64_t count, CastRules rules) {
  std::vector<T> numbers(count);
  if (to == DataType::String) {
    convert(source, from, numbers.data(), kDataTypeOf<T>, count);
    std::ranges::transform(numbers, reinterpret_cast<Text*>(target),
                           [](T x) { return Text(print_number(x)); });
  } else {
    std::ranges::transform(std::span(reinterpret_cast<const Text*>(source), count), numbers.begin(),
                           [](Text text) { return parse_number<T>(text.view()); });
    convert(numbers.data(), kDataTypeOf<T>, target, to, count, rules);
  }
}

DataType text_carrier(DataType from, DataType to) {
  const DataType number = from == DataType::String ? to : from;
  if (is_integer(number)) return number == DataType::UInt64 ? number : DataType::Int64;
  if (from == DataType::String) return number == DataType::Float32 ? number : DataType::Float64;
  return number == DataType::Float64 ? number : DataType::Float32;
}

}  // namespace

void convert(const void* source, DataType from, void* target, DataType to, int64_t count,
             const CastRules& rules) {
  if (count == 0) return;
  const auto* in = static_cast<const std::byte*>(source);
  auto* out = static_cast<std::byte*>(target);
  if (from == to) {
    std::memmove(out, in, count * size_of(to));
  } else if (from == DataType::String || to == DataType::String) {
    Types<int64_t, uint64_t, float, double>::dispatch(
        text_carrier(from, to), [&]<class T>() { convert_text_through<T>(in, from, out, to, count, rules); });
  } else {
    convert_numbers(in, from, out, to, count, rules);
  }
}

Tensor convert(const Tensor& tensor, DataType to) {
  if (tensor.dtype() == to) return tensor;
  Tensor converted = Tensor::uninitialized(to, tensor.shape());
  convert(tensor.data(), tensor.dtype(), converted.mutable_data(), to, tensor.count());
  return converted;
}

}  // namespace onnxrun
