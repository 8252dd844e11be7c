#include "kernels/matmul/gemm.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/system/thread_pool.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using testing::all_close;
using testing::for_each_instruction_set;
using testing::random_floats;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

struct Size {
  int64_t rows, depth, columns;
};

// C = leaky(0.5 * A B + bias + C), where every matrix has a gap after each row.
void check_product(const Size& size, bool transposed, bool parallel) {
  const auto [rows, depth, columns] = size;
  SCOPED_TRACE(
      format("{} x {} x {}, transposed {}, parallel {}", rows, depth, columns, transposed, parallel));
  const int64_t a_stride = depth + 3;
  const int64_t b_stride = (transposed ? depth : columns) + 1;
  const int64_t c_stride = columns + 2;
  const std::vector<float> a = random_floats(rows * a_stride, 1);
  const std::vector<float> b = random_floats((transposed ? columns : depth) * b_stride + 1, 2);
  const std::vector<float> bias = random_floats(columns, 3);
  std::vector<float> c = random_floats(rows * c_stride, 4);

  std::vector<float> expected = c;
  for (int64_t m = 0; m < rows; ++m) {
    for (int64_t n = 0; n < columns; ++n) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += a[m * a_stride + k] * b[transposed ? n * b_stride + k : k * b_stride + n];
      sum = 0.5 * sum + bias[n] + c[m * c_stride + n];
      expected[m * c_stride + n] = sum < 0 ? 0.25 * sum : sum;
    }
  }

  std::vector<std::byte> misaligned(b.size() * sizeof(float) + 1);
  std::memcpy(misaligned.data() + 1, b.data(), b.size() * sizeof(float));
  const MatrixView view{reinterpret_cast<const UnalignedFloat*>(misaligned.data() + 1), depth, columns,
                        b_stride, transposed};
  std::vector<float> memory(packed_floats(depth, columns), kNaN);
  const GemmOutput output{c.data(),    c_stride, 0.5F,
                          bias.data(), c.data(), {Activation::Kind::LeakyRelu, 0.25F}};
  if (parallel) {
    parallel_gemm(rows, a.data(), a_stride, parallel_pack_matrix(view, memory.data()), output);
  } else {
    gemm(rows, a.data(), a_stride, pack_matrix(view, memory.data()), output);
  }
  EXPECT_TRUE(all_close(c, expected, 5e-5));

  std::ranges::copy(random_floats(rows * c_stride, 4), c.begin());
  parallel_gemm(rows, a.data(), a_stride, {b.data(), depth, columns, b_stride, transposed}, output,
                memory.data());
  EXPECT_TRUE(all_close(c, expected, 5e-5)) << "with B as it lies";
}

TEST(Gemm, EveryTileShape) {
  for_each_instruction_set([] {
    for (int64_t rows = 0; rows <= 14; ++rows) {
      for (const int64_t columns : {1, 3, 4, 8, 15, 16, 17, 32, 45, 48, 64, 71}) {
        check_product({rows, 19, columns}, rows % 2 == 0, false);
      }
    }
  });
}

TEST(Gemm, ManyBlocksAndThreads) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  for_each_instruction_set([] {
    for (const Size& size : {Size{5, 0, 9},
                             {3, 7, 0},
                             {1, 1100, 333},
                             {2, 1030, 200},
                             {3, 70, 1301},
                             {8, 517, 131},
                             {31, 1030, 290},
                             {611, 37, 53},
                             {301, 20, 410}}) {
      check_product(size, false, true);
      check_product(size, true, true);
      check_product(size, true, false);
    }
  });
}

TEST(Gemm, SeveralProductsEqualEachAlone) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  for_each_instruction_set([] {
    constexpr int64_t kRows = 29;
    constexpr int64_t kDepth = 130;
    const std::vector<float> a = random_floats(kRows * kDepth, 1);
    std::vector<std::vector<float>> memories, results;
    std::vector<PackedMatrix> matrices;
    std::vector<GemmOutput> outputs;
    for (const int64_t columns : {70, 5, 128}) {
      const std::vector<float> b = random_floats(kDepth * columns, columns);
      float* memory = memories.emplace_back(packed_floats(kDepth, columns)).data();
      matrices.push_back(pack_matrix({b.data(), kDepth, columns, columns}, memory));
      outputs.push_back({results.emplace_back(kRows * columns, kNaN).data(), columns});
    }
    parallel_gemm(kRows, a.data(), kDepth, matrices, outputs);
    for (size_t i = 0; i < matrices.size(); ++i) {
      std::vector<float> alone(results[i].size());
      gemm(kRows, a.data(), kDepth, matrices[i], {alone.data(), matrices[i].columns});
      EXPECT_EQ(results[i], alone);
    }
  });
}

float nearest_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

TEST(Gemm, Bf16IsTheProductOfRoundedOperands) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  const auto check = [] {
    for (const auto [rows, depth, columns] :
         {Size{1, 1, 1}, {7, 33, 19}, {13, 64, 64}, {9, 2051, 150}, {40, 1023, 5}}) {
      std::vector<float> a = random_floats(rows * depth, 1);
      std::vector<float> b = random_floats(depth * columns, 2);
      std::vector<float> exact(packed_floats(depth, columns));
      std::vector<float> rounded(packed_floats(depth, columns, Precision::BF16), kNaN);
      std::vector<float> c(rows * columns, kNaN);
      const MatrixView view{b.data(), depth, columns, columns};
      parallel_gemm(rows, a.data(), depth, round_to_bf16(pack_matrix(view, exact.data()), rounded.data()),
                    {c.data(), columns});

      for (float& value : a) value = nearest_bf16(value);
      for (float& value : b) value = nearest_bf16(value);
      std::vector<float> expected(c.size());
      gemm(rows, a.data(), depth, pack_matrix(view, exact.data()), {expected.data(), columns});
      EXPECT_TRUE(all_close(c, expected, 1e-4)) << rows << " x " << depth << " x " << columns;
    }
  };
  check();  // with the CPU's own dot products, if it has them
  for_each_instruction_set(check);
}

TEST(Gemm, ReluKeepsNaN) {
  for_each_instruction_set([] {
    constexpr int64_t kColumns = 67;
    const std::vector<float> a{kNaN, -1};
    const std::vector<float> b(kColumns, 1);
    std::vector<float> memory(packed_floats(1, kColumns));
    std::vector<float> c(2 * kColumns, 7);
    gemm(2, a.data(), 1, pack_matrix({b.data(), 1, kColumns, kColumns}, memory.data()),
         {.data = c.data(), .stride = kColumns, .activation = {Activation::Kind::Relu}});
    std::vector<float> expected(kColumns, kNaN);
    expected.resize(2 * kColumns, 0);
    EXPECT_TRUE(all_close(c, expected));
  });
}

}  // namespace
}  // namespace onnxrun::kernels
