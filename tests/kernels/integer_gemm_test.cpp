#include <cmath>
#include <random>

#include "kernels/elementwise/quantize.h"
#include "kernels/matmul/int8.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

// Mostly the extremes, on which a product that saturates goes wrong.
std::vector<uint8_t> random_bytes(int64_t count, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes)
    byte = random() % 2 == 0 ? random() : std::array{0, 127, 128, 255}[random() % 4];
  return bytes;
}

void check_product(int64_t rows, int64_t depth, int64_t columns) {
  const auto a = random_bytes(rows * depth, 1);
  const auto b = random_bytes(depth * columns, 2);
  const auto a_zeros = random_bytes(rows, 3);
  const auto b_zeros = random_bytes(columns, 4);
  std::vector<int32_t> expected(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = i / columns;
    const int64_t column = i % columns;
    for (int64_t k = 0; k < depth; ++k) {
      expected[i] += (a[row * depth + k] - a_zeros[row]) *
                     (static_cast<int8_t>(b[k * columns + column]) - static_cast<int8_t>(b_zeros[column]));
    }
  }

  const WidenedLayout layout{depth};
  std::vector<int16_t> left(layout.left_size(rows), 77);
  std::vector<int16_t> right(layout.right_size(columns), 77);
  std::vector<int32_t> result(rows * columns, 77);
  widen_left({a.data(), false, a_zeros.data(), 1}, rows, layout, left.data());
  widen_right({b.data(), true, b_zeros.data(), 1}, layout, columns, right.data());
  integer_gemm({layout, rows, columns, left.data(), right.data(), result.data(), columns});
  EXPECT_EQ(result, expected) << rows << " x " << depth << " x " << columns;
}

TEST(IntegerGemm, IsExactAtOddSizes) {
  const auto check_sizes = [] {
    for (const int64_t rows : {1, 7, 69}) {
      for (const int64_t depth : {0, 1, 33, 130}) {
        for (const int64_t columns : {1, 15, 32, 53}) check_product(rows, depth, columns);
      }
    }
  };
  testing::for_each_instruction_set(check_sizes);
  check_sizes();  // with VNNI, if the CPU has it
}

TEST(Quantize, RoundsTiesToEvenAndSaturates) {
  std::vector<float> x = {NAN, INFINITY, -INFINITY, 1e30F};
  for (int quarter = -301; quarter < 300; ++quarter) x.push_back(static_cast<float>(quarter) / 4);
  const int64_t count = std::ssize(x);
  testing::for_each_instruction_set([&] {
    std::vector<uint8_t> bytes(count);
    std::vector<float> restored(count);
    quantize(x.data(), count, 0.5F, 3, {-128, 127}, bytes.data());
    dequantize(bytes.data(), true, count, 0.5F, 3, restored.data());
    for (int64_t i = 0; i < count; ++i) {
      const float expected = std::fmin(std::fmax(std::nearbyint(x[i] * 2) + 3, -128.0F), 127.0F);
      ASSERT_EQ(static_cast<int8_t>(bytes[i]), expected) << x[i];
      ASSERT_EQ(restored[i], (expected - 3) / 2);
    }
  });
}

TEST(Quantize, ExtentHoldsZeroAndSkipsNan) {
  std::vector<float> x(37, 2);
  x[3] = NAN;
  x[36] = 5;
  testing::for_each_instruction_set([&] {
    const Interval extent = extent_with_zero(x.data(), std::ssize(x));
    EXPECT_EQ(extent.low, 0);
    EXPECT_EQ(extent.high, 5);
  });
}

}  // namespace
}  // namespace onnxrun::kernels
