#include "kernels/matmul/compact.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/convert.h"
#include "core/system/thread_pool.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using testing::random_floats;

// A matrix with codes that are mostly the extremes, on which a sum that saturates goes wrong.
class Sample {
 public:
  Sample(Coding coding, int64_t depth, int64_t columns, int64_t block, bool has_zero_points)
      : b{.coding = coding, .depth = depth, .columns = columns, .block = block, .zero_point = 8},
        weights(depth * columns) {
    if (code_bits(coding) >= 16) {
      fill_with_floats();
    } else {
      fill_with_codes(has_zero_points);
    }
  }

  CompactMatrix b;
  std::vector<float> weights;  // [depth, columns]

 private:
  void pack(const void* codes, int64_t bits) {
    words_.resize(panel_items(b.column_words(), b.columns));
    pack_codes({static_cast<const std::byte*>(codes), bits, b.columns, 1}, b, words_.data());
    b.words = words_.data();
  }

  template <class T>
  BlockValues pack(const std::vector<T>& values, std::vector<T>& panels) const {
    panels.resize(panel_items(b.blocks(), b.columns));
    auto* memory = reinterpret_cast<std::byte*>(panels.data());
    pack_block_values({reinterpret_cast<const std::byte*>(values.data()), 8 * sizeof(T), b.columns, 1}, b,
                      memory);
    return {memory, kDataTypeOf<T>};
  }

  void fill_with_floats() {
    const DataType dtype = b.coding == Coding::Float16    ? DataType::Float16
                           : b.coding == Coding::BFloat16 ? DataType::BFloat16
                                                          : DataType::Float32;
    const Tensor codes = convert(Tensor::list(random_floats(b.depth * b.columns, 1)), dtype);
    weights = values_as<float>(codes);
    pack(codes.data(), code_bits(b.coding));
  }

  void fill_with_codes(bool has_zero_points) {
    std::mt19937 random(2);
    const auto draw = [&, top = (1U << code_bits(b.coding)) - 1](int64_t count) {
      std::vector<uint8_t> codes(count);
      for (uint8_t& code : codes) code = random() % 4 == 0 ? random() & top : random() % 8 == 0 ? 0 : top;
      return codes;
    };
    const std::vector<uint8_t> codes = draw(b.depth * b.columns);
    std::vector<uint8_t> zeros = draw(b.blocks() * b.columns);
    std::vector<float> scales = random_floats(b.blocks() * b.columns, 3);
    for (float& scale : scales) scale /= static_cast<float>(1 << code_bits(b.coding));
    std::ranges::copy(random_floats(std::ssize(b.table), 4), b.table.begin());
    pack(codes.data(), 8);
    b.scales = pack(scales, scales_);
    if (has_zero_points) {
      b.zero_points = pack(zeros, zero_points_);
    } else {
      std::ranges::fill(zeros, b.zero_point);
    }
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t at = i / b.columns / b.block * b.columns + i % b.columns;
      weights[i] = scales[at] * (b.coding == Coding::Table4 ? b.table[codes[i]] : codes[i] - zeros[at]);
    }
  }

  std::vector<uint32_t> words_;
  std::vector<float> scales_;
  std::vector<uint8_t> zero_points_;
};

// What the kernel makes of each block of each row.
std::vector<float> rounded_to_bytes(std::vector<float> a, int64_t depth, int64_t block) {
  for (float* row = a.data(); row != a.data() + a.size(); row += depth) {
    for (int64_t k = 0; k < depth; k += block) {
      const std::span<float> terms(row + k, std::min(block, depth - k));
      float largest = 0;
      for (const float term : terms) largest = std::max(largest, std::abs(term));
      for (float& term : terms) term = std::nearbyint(term * (127 / largest)) * (largest / 127);
    }
  }
  return a;
}

std::vector<float> multiply(const CompactProduct& product, const std::vector<float>& a, GemmOutput c = {}) {
  std::vector<float> result(product.rows * product.b.columns, 77);
  c.data = result.data();
  c.stride = product.b.columns;
  product(a.data(), c, Block(product.scratch_bytes()).data());
  return result;
}

void check_product(const Sample& sample, int64_t rows, bool quantizes) {
  const auto [depth, columns] = std::pair(sample.b.depth, sample.b.columns);
  std::vector<float> a = random_floats(rows * depth, 5);
  std::fill_n(a.begin(), depth, -1.0F);  // every term of the first row is at its extreme
  const std::vector<float> bias = random_floats(columns, 6);
  const std::vector<float> addend = random_floats(rows * columns, 7);
  const std::vector<float> terms = quantizes ? rounded_to_bytes(a, depth, sample.b.block) : a;
  std::vector<float> expected(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    double sum = double{bias[i % columns]} + addend[i];
    for (int64_t k = 0; k < depth; ++k)
      sum += double{terms[i / columns * depth + k]} * sample.weights[k * columns + i % columns];
    expected[i] = static_cast<float>(sum < 0 ? sum / 2 : sum);
  }
  testing::for_each_instruction_set([&] {
    const CompactProduct product(rows, sample.b, quantizes);
    ASSERT_EQ(product.method == CompactProduct::Method::Integers, quantizes);
    const GemmOutput c{
        .bias = bias.data(), .addend = addend.data(), .activation = {Activation::Kind::LeakyRelu, 0.5F}};
    EXPECT_TRUE(testing::all_close(multiply(product, a, c), expected, 1e-4))
        << rows << " x " << depth << " x " << columns << ", coding " << static_cast<int>(sample.b.coding);
  });
}

constexpr std::array<std::array<int64_t, 3>, 4> kSizes{
    {{1, 1, 32}, {75, 17, 32}, {200, 131, 64}, {1099, 40, 96}}};

TEST(CompactProduct, DecodesEachCodingAtOddSizes) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  for (const Coding coding :
       {Coding::Int4, Coding::Int8, Coding::Table4, Coding::Float16, Coding::BFloat16, Coding::Float32}) {
    for (const auto& [depth, columns, block] : kSizes) {
      const Sample sample(coding, depth, columns, block / 2, depth % 2 != 0);
      for (const int64_t rows : {1, 2, 11}) check_product(sample, rows, false);
    }
  }
  check_product(Sample(Coding::Int4, 40, 20, 16, true), 300, false);
}

TEST(CompactProduct, SumsBytesWithoutSaturating) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  for (const Coding coding : {Coding::Int4, Coding::Int8}) {
    for (const auto& [depth, columns, block] : kSizes) {
      for (const bool has_zero_points : {false, true}) {
        const Sample sample(coding, depth, columns, block, has_zero_points);
        for (const int64_t rows : {1, 11}) check_product(sample, rows, true);
      }
    }
  }
  check_product(Sample(Coding::Int4, 40, 20, 32, true), 101, true);
}

TEST(CompactProduct, RoundingKeepsZerosAndNan) {
  const Sample sample(Coding::Int4, 64, 1, 32, false);
  std::vector<float> a(2 * 64, 0);
  a[70] = NAN;
  testing::for_each_instruction_set([&] {
    EXPECT_TRUE(
        testing::all_close(multiply(CompactProduct(2, sample.b, true), a), std::vector<float>{0, NAN}));
  });
}

}  // namespace
}  // namespace onnxrun::kernels
