// Operators that enlarge an image, a band at a time against the whole.
#include "ops/parameters.h"
#include "support/nodes.h"

namespace onnxrun::testing {
namespace {

TEST(Bands, OfATransposedConvolution) {
  int64_t bands = 0;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Attributes attributes{{"strides", dice.list(2, 1, 4)},
                          {"dilations", dice.list(2, 1, 2)},
                          {"output_padding", dice.list(2, 0, 1)}};
    if (seed % 3 == 0) attributes.set("pads", dice.list(4, 0, 2));
    if (seed % 3 == 1) attributes.set("auto_pad", std::string(dice.among({"SAME_UPPER", "SAME_LOWER"})));
    if (seed % 6 == 2) attributes.set("output_shape", dice.list(2, 5, 25));
    const Tensors inputs{dice.floats({2, dice(5, 8), 5, 3}), dice.floats({3, 2, dice(1, 4), dice(1, 4)}),
                         dice.floats({2})};
    bands += expect_bands_match({"FusedConvTranspose", inputs, attributes}, {1, 0, 1}, dice);
  }
  EXPECT_EQ(bands, 600);
}

TEST(Bands, OfPadding) {
  int64_t bands = 0;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Ints pads{0, dice(0, 3), dice(-1, 2), 0, 0, dice(0, 3), dice(0, 2), 0};
    const TestNode node{"Pad",
                        {dice.floats({1, dice(4, 9), 5, 3}), Tensor::list(pads), Tensor::scalar(7.0F)},
                        {{"mode", std::string(dice.among({"constant", "reflect", "edge"}))}}};
    bands += expect_bands_match(node, {1}, dice);
  }
  EXPECT_EQ(bands, 200);
}

TEST(Bands, OfDepthToSpaceWithChannelsLast) {
  const Ints to_channels_last{0, 2, 3, 1};
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t block = dice(1, 4);
    const Tensor input = dice.floats({2, dice.among({1, 3, 9}) * block * block, dice(1, 5), dice(1, 7)});
    const TestNode plain{
        "DepthToSpace", {input}, {{"blocksize", block}, {"mode", std::string(dice.among({"DCR", "CRD"}))}}};
    const std::optional<Relaid> relaid = plain.lower(/*shapes_only=*/true).layout.in(channels_last(4));
    const TestNode node{
        "DepthToSpace", {transposed(input, to_channels_last)}, {}, relaid.value_or(Relaid()).parameters};
    EXPECT_TRUE(tensors_close(node.run(), transposed(plain.run(), to_channels_last), 0));
    EXPECT_EQ(expect_bands_match(node, {1, 0, 1}, dice), 3);
  }
}

}  // namespace
}  // namespace onnxrun::testing
