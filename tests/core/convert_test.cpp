#include "core/convert.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "core/small_float.h"
#include "core/system/thread_pool.h"

namespace onnxrun {
namespace {

using enum DataType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class To, class From>
To cast(From value, DataType from = kDataTypeOf<From>, DataType to = kDataTypeOf<To>, CastRules rules = {}) {
  To result{};
  convert(&value, from, &result, to, 1, rules);
  return result;
}

double decode(int code, DataType from) { return cast<double>(code, from); }

template <class From>
int encode(From value, DataType to, CastRules rules = {.saturate = false}) {
  return cast<int>(value, kDataTypeOf<From>, to, rules);
}

struct Format {
  DataType dtype;
  int mantissa_bits;
  int bias;
  double largest;
  int nan_count;

  int sign() const { return 1 << (bits_of(dtype) - 1); }
  double value(int code) const {
    const int exponent = code >> mantissa_bits;
    const int mantissa = code % (1 << mantissa_bits) + (exponent > 0 ? 1 << mantissa_bits : 0);
    return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
  }
};

class SmallFloats : public ::testing::TestWithParam<Format> {};

TEST_P(SmallFloats, EveryCodeDecodesAndEncodesBack) {
  const Format& format = GetParam();
  int nan_count = 0;
  for (int code = 0; code < 2 * format.sign(); ++code) {
    const double value = decode(code, format.dtype);
    if (std::isnan(value)) {
      ++nan_count;
      ASSERT_TRUE(std::isnan(decode(encode(value, format.dtype), format.dtype))) << code;
      continue;
    }
    const double magnitude = format.value(code % format.sign());
    ASSERT_EQ(std::abs(value), magnitude <= format.largest ? magnitude : kInfinity) << code;
    ASSERT_EQ(std::signbit(value), code >= format.sign()) << code;
    ASSERT_EQ(encode(value, format.dtype), code);
  }
  EXPECT_EQ(nan_count, format.nan_count);
}

// A double next to a midpoint would land on it if it were first rounded to float32.
TEST_P(SmallFloats, EveryMidpointRoundsOnceToEven) {
  const Format& format = GetParam();
  for (int code = 0; format.value(code) < format.largest; ++code) {
    const double middle = (format.value(code) + format.value(code + 1)) / 2;
    ASSERT_EQ(encode(middle, format.dtype), code + code % 2);
    ASSERT_EQ(encode(std::nextafter(middle, 0.0), format.dtype), code);
    ASSERT_EQ(encode(std::nextafter(-middle, -kInfinity), format.dtype), format.sign() + code + 1);
    ASSERT_EQ(encode(std::nextafter(static_cast<float>(middle), INFINITY), format.dtype), code + 1);
  }
}

TEST_P(SmallFloats, OverflowFollowsTheRules) {
  const auto& [dtype, mantissa_bits, bias, largest, nan_count] = GetParam();
  for (const double huge : {2 * largest, 1e300, kInfinity}) {
    EXPECT_EQ(decode(encode(-huge, dtype, {.saturate = true}), dtype),
              is_half(dtype) ? -kInfinity : -largest);
    const double unsaturated = decode(encode(huge, dtype), dtype);
    if (is_half(dtype) || dtype == Float8E5M2) {
      EXPECT_EQ(unsaturated, kInfinity);
    } else {
      EXPECT_TRUE(dtype == Float4E2M1 ? unsaturated == largest : std::isnan(unsaturated));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Convert, SmallFloats,
    ::testing::Values(Format{Float16, 10, 15, 65504, 2046}, Format{BFloat16, 7, 127, 0x1.FEp127, 254},
                      Format{Float8E4M3FN, 3, 7, 448, 2}, Format{Float8E4M3FNUZ, 3, 8, 240, 1},
                      Format{Float8E5M2, 2, 15, 57344, 6}, Format{Float8E5M2FNUZ, 2, 16, 57344, 1},
                      Format{Float4E2M1, 1, 1, 6, 0}));

TEST(Convert, PortableFloat16AgreesWithTheProcessor) {
  for (uint32_t code = 0; code < 0x7C00; ++code) {
    const float value = decode_float<kFloat16>(code);
    ASSERT_EQ(value, decode(code, Float16));
    for (const uint32_t excess : {0, 0xFFF, 0x1000, 0x1001}) {
      const auto near = std::bit_cast<float>(std::bit_cast<uint32_t>(value) + excess);
      ASSERT_EQ(encode_float<kFloat16>(near, true), encode(near, Float16)) << near;
    }
  }
}

TEST(Convert, BareExponentsRoundAsAsked) {
  using enum CastRules::Rounding;
  for (int code = 0; code < 254; ++code) {
    const double value = std::ldexp(1, code - 127);
    ASSERT_EQ(decode(code, Float8E8M0), value);
    ASSERT_EQ(encode(value, Float8E8M0, {true, Up}), code);
    ASSERT_EQ(encode(value * (1 + 1e-12), Float8E8M0, {true, Up}), code + 1);
    ASSERT_EQ(encode(value * (2 - 1e-12), Float8E8M0, {true, Down}), code);
    ASSERT_EQ(encode(value * 1.49, Float8E8M0, {true, Nearest}), code);
    ASSERT_EQ(encode(value * 1.5, Float8E8M0, {true, Nearest}), code + 1);
  }
  EXPECT_EQ(encode(0.0, Float8E8M0, {}), 0);
  EXPECT_EQ(encode(kInfinity, Float8E8M0, {}), 254);
  for (const double value : {0.0, kInfinity, std::nan("")}) EXPECT_EQ(encode(value, Float8E8M0), 255);
}

TEST(Convert, IntegersStayExactAndWrap) {
  EXPECT_EQ(cast<uint64_t>(INT64_MAX), uint64_t{INT64_MAX});
  EXPECT_EQ(cast<int8_t>(int16_t{200}), -56);
  EXPECT_EQ(cast<int8_t>(9, Int32, Int4), -7);
  EXPECT_EQ(cast<uint8_t>(-1, Int32, UInt4), 15);
  EXPECT_EQ(cast<int8_t>(2.0F, Float32, Int2), -2);
  EXPECT_TRUE(cast<bool>(256));
  EXPECT_EQ(cast<int>(uint8_t{2}, Bool), 1);
  EXPECT_EQ(decode(encode((int64_t{257} << 54) + 1, BFloat16), BFloat16), std::ldexp(258, 54));
}

TEST(Convert, FloatsBeyondAnIntegerAreDefined) {
  EXPECT_EQ(cast<int32_t>(-2.9F), -2);
  EXPECT_EQ(cast<int32_t>(NAN), 0);
  EXPECT_EQ(cast<int32_t>(3e9F), INT32_MAX);
  EXPECT_EQ(cast<int64_t>(-kInfinity), INT64_MIN);
  EXPECT_EQ(cast<uint32_t>(4e9), 4'000'000'000U);
  EXPECT_EQ(cast<uint64_t>(0x1.8p63), uint64_t{3} << 62);
  EXPECT_EQ(cast<uint8_t>(-1.0F), 255);
  EXPECT_TRUE(cast<bool>(NAN));
  EXPECT_FALSE(cast<bool>(-0.0F));
}

TEST(Convert, Strings) {
  EXPECT_EQ(cast<Text>(0.1F).view(), "0.1");
  EXPECT_EQ(cast<Text>(-kInfinity).view(), "-INF");
  EXPECT_EQ(cast<Text>(UINT64_MAX).view(), "18446744073709551615");
  EXPECT_EQ(cast<int64_t>(Text("+9007199254740993")), 9'007'199'254'740'993);
  EXPECT_EQ(cast<int32_t>(Text(" 100.5 ")), 100);
  EXPECT_EQ(cast<double>(Text("+iNf")), kInfinity);
  EXPECT_EQ(cast<float>(Text("1E99")), INFINITY);
  EXPECT_TRUE(std::isnan(cast<float>(Text("NaN"))));
  for (const char* bad : {"", "1.5x", "hello"}) EXPECT_THROW(cast<float>(Text(bad)), Error) << bad;
}

TEST(Convert, EveryPairOfTypesKeepsOne) {
  for (int from = 1; from <= static_cast<int>(Int2); ++from) {
    for (int to = 1; to <= static_cast<int>(Int2); ++to) {
      const auto is_complex = [](int type) { return type == 14 || type == 15; };
      if (is_complex(from) || is_complex(to)) continue;
      const Tensor source = convert(Tensor::list<float>({1, 1, 1}), DataType{from});
      EXPECT_EQ(values_as<float>(convert(source, DataType{to})), std::vector<float>(3, 1))
          << from << " to " << to;
    }
  }
}

TEST(Convert, LongUnalignedSourcesOnThreads) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  const Ints expected = iota(100'003);
  const Tensor floats = convert(Tensor::list(expected), Float32);
  std::vector<std::byte> shifted(floats.bytes() + 1);
  std::memcpy(&shifted[1], floats.data(), floats.bytes());
  Ints actual(expected.size());
  convert(&shifted[1], Float32, actual.data(), Int64, std::ssize(actual));
  EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace onnxrun
