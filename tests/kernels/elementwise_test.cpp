#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <random>

#include "core/system/thread_pool.h"
#include "kernels/elementwise/program.h"
#include "kernels/reduce/reduce.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using testing::all_close;
using testing::for_each_instruction_set;
using testing::random_floats;

// Special values, then all magnitudes, then the range in which curves bend.
std::vector<float> hard_floats(uint32_t seed) {
  std::vector<float> values;
  for (const float x :
       {0.0F, 0.5F, 1.0F, 1.5F, 2.5F, 87.0F, 88.7F, 89.0F, 100.0F, 1e-40F, FLT_MAX, INFINITY, NAN}) {
    values.insert(values.end(), {x, -x});
  }
  for (const float x : random_floats(3001, seed))
    values.push_back(std::copysign(std::exp(160 * std::abs(x) - 80), x));
  for (const float x : random_floats(4000, seed)) values.push_back(x * 12);
  return values;
}

// The float64 functions are plain C++ on the C library.
void expect_like_float64(Operation operation, Activation activation = {}, double absolute = 1e-44) {
  SCOPED_TRACE(
      format("operation {}, activation {}", static_cast<int>(operation), static_cast<int>(activation.kind)));
  const std::vector<float> a = hard_floats(1);
  std::vector<float> b = hard_floats(2);
  std::rotate(b.begin(), b.begin() + 1, b.begin() + 26);
  const std::vector<double> wide_a(a.begin(), a.end());
  const std::vector<double> wide_b(b.begin(), b.end());
  const RowSettings settings{activation};
  std::vector<double> expected(a.size());
  row_function(operation,
               DataType::Float64)({{wide_a.data(), wide_b.data()}, expected.data(), std::ssize(a), settings});

  for_each_instruction_set([&] {
    std::vector<float> actual(a.size());
    row_function(operation,
                 DataType::Float32)({{a.data(), b.data()}, actual.data(), std::ssize(a), settings});
    for (size_t i = 0; i < a.size(); ++i) {
      const auto want = static_cast<float>(expected[i]);
      if (actual[i] == want || (std::isnan(actual[i]) && std::isnan(want))) continue;
      ASSERT_TRUE(std::isfinite(want)) << actual[i] << " at " << a[i];
      ASSERT_NEAR(actual[i], want, absolute + 1e-6 * std::abs(want)) << "at " << a[i];
      ASSERT_NEAR(actual[i], want, 1e-7 + 1e-3 * std::abs(want)) << "by ONNX's tolerance, at " << a[i];
    }
  });
}

TEST(RowFunctions, Float32IsAccurateEverywhere) {
  using enum Operation;
  for (const Operation operation :
       {Add, Sub, Mul, Div, Max, Min, Pow,  PRelu, Abs,  Neg,  Sign, Floor, Ceil,  Round, Sqrt,
        Exp, Log, Erf, Sin, Cos, Tan, Asin, Acos,  Atan, Sinh, Cosh, Asinh, Acosh, Atanh}) {
    expect_like_float64(operation);
  }
  expect_like_float64(Softplus, {}, 1e-37);
}

TEST(RowFunctions, ActivationsAreAccurateEverywhere) {
  using enum Activation::Kind;
  for (const auto kind : {None, Relu, LeakyRelu, Clip, Sigmoid, Tanh})
    expect_like_float64(Operation::Activate, {kind, 0.25F, 6}, 1e-37);
  for (const auto kind : {HardSigmoid, HardSwish, Swish, GeluTanh})
    expect_like_float64(Operation::Activate, {kind, 0.25F, 0.5F}, 2e-7);
  expect_like_float64(Operation::Activate, {Gelu}, 5e-7);  // the normal tail's error, times x
}

TEST(RowFunctions, ComparisonsStopAtTheEndOfTheRow) {
  const std::vector<float> a = hard_floats(1);
  const std::vector<float> b(a.size(), 1);
  for_each_instruction_set([&] {
    for (int64_t count = 0; count < 40; ++count) {
      std::vector<uint8_t> actual(64, 7);
      std::vector<uint8_t> expected = actual;
      for (int64_t i = 0; i < count; ++i) expected[i] = a[i] >= b[i];
      row_function(Operation::GreaterOrEqual,
                   DataType::Float32)({{a.data(), b.data()}, actual.data(), count, {}});
      ASSERT_EQ(actual, expected);
    }
  });
}

Shape random_shape(std::mt19937& random) {
  constexpr std::array kSizes{1, 2, 3, 5, 17, 64, 130, 1025, 2500, 40'001};
  for (;;) {
    Shape shape(random() % 5);
    for (int64_t& size : shape) size = kSizes[random() % kSizes.size()];
    double count = 1;
    for (const int64_t size : shape) count *= size;
    if (count < 150'000) return shape;
  }
}

// For each element of `target`, its position in a tensor of `shape` that is broadcast to it.
Ints broadcast_positions(const Shape& shape, const Shape& target) {
  const Ints strides = broadcast_strides(shape, target);
  Ints positions;
  Ints index(target.size());
  do {
    positions.push_back(std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
  } while (next_index(index, target));
  return positions;
}

std::byte* bytes(std::vector<float>& values) { return reinterpret_cast<std::byte*>(values.data()); }

TEST(BroadcastLoop, MatchesIndexArithmetic) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Shape shape = random_shape(random);
    std::vector<Shape> shapes(3, shape);
    std::vector<std::vector<float>> inputs;
    Program program;
    for (Shape& own : shapes) {
      for (int64_t& size : own) size = random() % 3 == 0 ? 1 : size;
      program.push_back({ProgramStep::Kind::Input, 4, inputs.size()});
      inputs.push_back(random_floats(element_count(own), random()));
    }
    program.push_back(
        {.item_size = 4, .function = row_function(Operation::Mul, DataType::Float32), .arguments = {0, 1}});
    program.push_back(
        {.item_size = 4, .function = row_function(Operation::Sub, DataType::Float32), .arguments = {3, 2}});

    const Ints a = broadcast_positions(shapes[0], shape);
    const Ints b = broadcast_positions(shapes[1], shape);
    const Ints c = broadcast_positions(shapes[2], shape);
    std::vector<float> expected;
    for (size_t i = 0; i < a.size(); ++i)
      expected.push_back(inputs[0][a[i]] * inputs[1][b[i]] - inputs[2][c[i]]);

    std::vector<float> separate(expected.size());
    std::vector<float>& actual = shapes[2] == shape ? inputs[2] : separate;
    BroadcastLoop(program, shapes, shape)
        .run(std::array{bytes(inputs[0]), bytes(inputs[1]), bytes(inputs[2])}, bytes(actual));
    ASSERT_TRUE(all_close(actual, expected, 0)) << format("{} {} {}", shapes[0], shapes[1], shapes[2]);
  }
}

std::vector<float> reduce(std::vector<float>& x, const Shape& shape, const Ints& axes, Fold fold,
                          int64_t results) {
  const Reduction reduction(DataType::Float32, shape, axes, fold, Finish::None);
  std::vector<std::byte> scratch(reduction.scratch_bytes());
  std::vector<float> y(results);
  reduction.run(bytes(x), bytes(y), scratch.data());
  return y;
}

TEST(Reduction, MatchesAPlainLoopWithAnyThreads) {
  const ThreadPool pool(3);
  std::mt19937 random(2);
  for (int trial = 0; trial < 240; ++trial) {
    const Shape shape = random_shape(random);
    Shape kept = shape;
    Ints axes = iota(std::ssize(shape));
    std::erase_if(axes, [&](int64_t) { return random() % 2 == 0; });
    for (const int64_t axis : axes) kept[axis] = 1;
    const auto fold = static_cast<Fold>(trial % 6);
    std::vector<float> x = random_floats(element_count(shape), trial);
    for (float& value : x) value = fold == Fold::Product ? 1 + value / 100 : value;
    if (trial % 5 == 0) x[random() % x.size()] = NAN;

    const Ints positions = broadcast_positions(kept, shape);
    const std::vector<float> expected = with_fold(fold, [&]<Fold kFold>() {
      std::vector<double> totals(element_count(kept), empty_total<kFold, float>());
      for (size_t i = 0; i < x.size(); ++i)
        totals[positions[i]] = fold_one<kFold, double>(totals[positions[i]], x[i]);
      return std::vector<float>(totals.begin(), totals.end());
    });
    for_each_instruction_set([&] {
      const std::vector<float> alone = reduce(x, shape, axes, fold, std::ssize(expected));
      ASSERT_TRUE(all_close(alone, expected, 2e-7)) << format("{} over {}", shape, axes);
      const ThreadPool::Scope scope(pool);
      ASSERT_TRUE(all_close(reduce(x, shape, axes, fold, std::ssize(expected)), alone, 0));
    });
  }
}

}  // namespace
}  // namespace onnxrun::kernels
