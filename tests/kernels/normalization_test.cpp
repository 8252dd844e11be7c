// The vectorised softmax and normalisations against their float64 versions.
#include <cmath>

#include "core/system/thread_pool.h"
#include "kernels/reduce/normalize.h"
#include "kernels/reduce/softmax.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using testing::all_close;
using testing::for_each_instruction_set;
using testing::random_floats;

std::vector<double> wide(const std::vector<float>& values) { return {values.begin(), values.end()}; }
std::vector<float> narrow(const std::vector<double>& values) { return {values.begin(), values.end()}; }

TEST(Softmax, MatchesFloat64InPlaceOnEveryKindOfAxis) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  for (const int64_t size : {1, 2, 4, 15, 16, 17, 67}) {
    for (const int64_t inner : {1, 3, 8, 21, 150}) {
      std::vector<float> input = random_floats(45 * size * inner, size + inner);
      for (float& value : input) value *= 30;
      input[0] = NAN;
      input[size * inner] = -INFINITY;
      input[2 * size * inner] = INFINITY;
      std::fill_n(input.begin() + 3 * size * inner, size * inner, -INFINITY);
      for (const bool logarithm : {false, true}) {
        const Softmax problem{45, size, inner, logarithm};
        std::vector<double> expected = wide(input);
        softmax(problem, expected.data(), expected.data());
        for_each_instruction_set([&] {
          std::vector<float> actual = input;
          softmax(problem, actual.data(), actual.data());
          EXPECT_TRUE(all_close(actual, narrow(expected), 2e-6)) << size << " by " << inner;
        });
      }
    }
  }
}

TEST(NormalizeRows, MatchesFloat64WhateverTheMean) {
  for (const int64_t run : {1, 2, 7, 16, 1100}) {
    for (const int64_t runs : {1, 5, 37}) {
      for (const float mean : {0.0F, 0.5F, 3.0F, -1e5F}) {
        std::vector<float> input = random_floats(4 * runs * run, run);
        for (float& value : input) value += mean;
        const std::vector<float> scale = random_floats(2 * runs, 1);
        const std::vector<float> bias = random_floats(2 * runs, 2);
        const RowNormalization problem{4, runs * run, 1e-5, mean != 3, {run, 2 * runs}};
        std::vector<double> expected = wide(input);
        normalize_rows(problem, expected.data(), wide(scale).data(), wide(bias).data(), expected.data());
        for_each_instruction_set([&] {
          std::vector<float> actual = input;
          normalize_rows(problem, actual.data(), scale.data(), bias.data(), actual.data());
          EXPECT_TRUE(all_close(actual, narrow(expected), 2e-6))
              << runs << " runs of " << run << " around " << mean;
        });
      }
    }
  }
}

TEST(NormalizeChannels, MatchesFloat64) {
  for (const ParameterLayout layout : {ParameterLayout{1, 1}, {1, 37}, {19, 3}, {64, 2}}) {
    const int64_t size = 3 * layout.run * layout.count;
    const std::vector<float> input = random_floats(size, 1);
    const std::vector<float> mean = random_floats(layout.count, 2);
    const std::vector<float> scale = random_floats(layout.count, 3);
    const std::vector<float> bias = random_floats(layout.count, 4);
    std::vector<double> expected(size);
    normalize_channels(size, layout, wide(input).data(), wide(mean).data(), wide(scale).data(),
                       wide(bias).data(), expected.data());
    for_each_instruction_set([&] {
      std::vector<float> actual(size, NAN);
      normalize_channels(size, layout, input.data(), mean.data(), scale.data(), bias.data(), actual.data());
      EXPECT_TRUE(all_close(actual, narrow(expected)));
    });
  }
}

}  // namespace
}  // namespace onnxrun::kernels
