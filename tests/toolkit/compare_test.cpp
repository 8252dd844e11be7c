#include "toolkit/check/compare.h"

#include <gmock/gmock.h>

#include <cmath>

namespace onnxrun::toolkit {
namespace {

using ::testing::HasSubstr;

bool matches(float actual, float expected, const Tolerance& tolerance = {}) {
  return compare(Tensor::scalar(actual), Tensor::scalar(expected), tolerance).matches();
}

TEST(Compare, ToleranceIsRelativeToTheExpectedValue) {
  EXPECT_TRUE(matches(1, 2, {.rtol = 0.5, .atol = 0}));
  EXPECT_FALSE(matches(2, 1, {.rtol = 0.5, .atol = 0}));
  EXPECT_TRUE(matches(2, 1, {.rtol = 0.5, .atol = 0.5}));
}

TEST(Compare, NanAndInfinityMatchOnlyThemselves) {
  EXPECT_TRUE(matches(NAN, NAN));
  EXPECT_TRUE(matches(INFINITY, INFINITY));
  EXPECT_FALSE(matches(NAN, 1));
  EXPECT_FALSE(matches(1, NAN));
  EXPECT_FALSE(matches(1, INFINITY));
  EXPECT_FALSE(matches(-INFINITY, INFINITY));
}

TEST(Compare, IntegersAndStringsAreExact) {
  EXPECT_FALSE(compare(Tensor::scalar(INT64_MAX), Tensor::scalar(INT64_MAX - 1), {}).matches());
  EXPECT_TRUE(compare(Tensor::scalar(Text("a")), Tensor::scalar(Text("a")), {}).matches());
  EXPECT_FALSE(compare(Tensor::scalar(Text("a")), Tensor::scalar(Text("b")), {}).matches());
}

TEST(Compare, FindsTheWorstElementBeyondTheFirstChunk) {
  std::vector<float> values(3000);
  values[5] = 1;
  values[2007] = -2;
  const Comparison result =
      compare(Tensor::of({3, 1000}, values), Tensor::zeros(DataType::Float32, {3, 1000}), {});
  EXPECT_EQ(result.differing, 2);
  EXPECT_EQ(result.max_error, 2);
  EXPECT_THAT(result.problem, HasSubstr("at [2, 7], is -2 but should be 0"));
}

TEST(Compare, SequencesAndNone) {
  const auto sequence = [](float last) {
    return Tensor::sequence(DataType::Float32, {Tensor::scalar(1.0F), Tensor::scalar(last)});
  };
  EXPECT_TRUE(compare(sequence(2), sequence(2), {}).matches());
  EXPECT_THAT(compare(sequence(2), sequence(3), {}).problem, HasSubstr("tensor 1 of the sequence"));
  EXPECT_FALSE(compare(sequence(2), Tensor::sequence(DataType::Float32, {}), {}).matches());
  EXPECT_FALSE(compare(sequence(2), Tensor(), {}).matches());
  EXPECT_TRUE(compare(Tensor(), Tensor(), {}).matches());
}

}  // namespace
}  // namespace onnxrun::toolkit
