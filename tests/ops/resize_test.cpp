// Resize's vectorised kernels against float64, and its bands against the whole.
#include <cmath>

#include "core/convert.h"
#include "core/system/thread_pool.h"
#include "support/nodes.h"

namespace onnxrun::testing {
namespace {

TestNode random_resize(Dice& dice) {
  const Shape shape{dice(1, 3), dice(1, 12), dice(1, 40), dice.among({1, 1, 3, 8, 21})};
  const Ints axes = dice.among<Ints>({{1, 2}, {1, 2}, {2, 3}, {2}, {1}, {2, 0}, {0, 1, 2, 3}});
  TestNode node{"Resize", {dice.floats(shape), Tensor(), Tensor()}, {{"axes", axes}}};
  const auto choose = [&](const char* name, std::initializer_list<std::string> choices) {
    node.attributes.set(name, dice.among(choices));
  };
  choose("mode", {"nearest", "linear", "cubic"});
  choose("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  choose("coordinate_transformation_mode",
         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"});
  node.attributes.set("antialias", dice(0, 1));
  node.attributes.set("exclude_outside", dice(0, 1));
  if (dice(0, 1) == 0) {
    std::vector<float> scales;
    while (scales.size() < axes.size()) scales.push_back(dice.among({0.3F, 0.5F, 1.0F, 1.7F, 2.0F, 3.0F}));
    node.inputs[2] = Tensor::list(scales);
  } else {
    node.inputs.push_back(Tensor::list(dice.list(std::ssize(axes), 1, axes.size() > 2 ? 9 : 50)));
    choose("keep_aspect_ratio_policy", {"stretch", "stretch", "not_larger"});
  }
  return node;
}

void expect_matches_float64(const TestNode& node) {
  TestNode wide = node;
  wide.inputs[0] = convert(node.inputs[0], DataType::Float64);
  const Tensor expected = wide.run();
  for_each_instruction_set([&] { EXPECT_TRUE(tensors_close(node.run(), expected)); });
}

TEST(Resize, Float32MatchesFloat64AndBandsMatchTheWhole) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  int64_t bands = 0;
  for (uint32_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const TestNode node = random_resize(dice);
    expect_matches_float64(node);
    bands += expect_bands_match(node, {1, 0, 2, 1, 3}, dice);
  }
  EXPECT_GT(bands, 1500);
}

TEST(Resize, BlendsVeryLargePixelsAsRows) {
  Dice dice(0);
  expect_matches_float64({"Resize",
                          {dice.floats({2, 3, 5003}), Tensor(), Tensor::list<float>({1, 2.5, 1})},
                          {{"mode", std::string("cubic")}}});
}

TEST(Resize, AnInfinityReachesOnlyThePixelsThatWeighIt) {
  const TestNode node{
      "Resize",
      {Tensor::list<float>({1, 3, INFINITY}), Tensor(), Tensor(), Tensor::list(Ints{5})},
      {{"mode", std::string("linear")}, {"coordinate_transformation_mode", std::string("align_corners")}}};
  for_each_instruction_set(
      [&] { EXPECT_TRUE(tensors_close(node.run(), Tensor::list<float>({1, 2, 3, INFINITY, INFINITY}))); });
}

}  // namespace
}  // namespace onnxrun::testing
