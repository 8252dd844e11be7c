// Depthwise convolution, narrow groups, and the fused mobile block.
#include "conv_samples.h"

namespace onnxrun::kernels::conv_samples {
namespace {

TEST_F(Conv, Depthwise) {
  const Algorithm algorithm{packed_depthwise_floats, pack_depthwise_weights, plan_depthwise_conv};
  for (int i = 0; i < 150; ++i) {
    Convolution conv =
        i < 40 ? square_conv(1, 1, i / 2 + 1, 3 + i % 3 * 2, 1 + i % 2) : random_conv(dice, 1 + i % 2);
    if (i % 10 == 9) {
      conv.window.axes = {fitted({dice(100, 300), 0, dice(3, 9), 1, dice(1, 5), dice(0, 9), dice(0, 9)})};
      if (i % 20 == 9) conv.window.axes.emplace_back();
    }
    conv.inputs = conv.outputs = 1;
    conv.groups = dice(1, 40);
    check_channels_last(conv, algorithm, i % 3 == 0);
  }
}

TEST_F(Conv, GroupsThatShareAVector) {
  int checked = 0;
  for (int i = 0; i < 90; ++i) {
    Convolution conv = i < 30 ? square_conv(1, 1, i + 1, 3, 1 + i % 2) : random_conv(dice, 1 + i % 2);
    conv.inputs = conv.outputs = 2 << i % 3;
    conv.groups = dice(2, 11);
    // Which groups fit depends on the instruction set.
    const auto either = [](auto narrow, auto other) {
      return [=](const Convolution& own, auto... rest) {
        return is_depthwise(own) ? narrow(own, rest...) : other(own, rest...);
      };
    };
    check_channels_last(
        conv,
        {either(packed_depthwise_floats, packed_conv_floats),
         either(pack_depthwise_weights, pack_conv_weights), either(plan_depthwise_conv, plan_direct_conv)},
        i % 2 == 0);
    checked += is_depthwise(conv) ? 1 : 0;
  }
  EXPECT_GE(checked, 30);
}

TEST_F(Conv, ExpansionGivesTheBytesOfItsTwoSteps) {
  for (int i = 0; i < 60; ++i) {
    Convolution second = i < 6 ? square_conv(1, 1, 90, 3 + i % 3 * 2, 1 + i % 2) : random_conv(dice, 2);
    second.inputs = second.outputs = 1;
    second.groups = i < 6 ? 250 : dice(2, 70);
    second.activation = {Activation::Kind::LeakyRelu, 0.25F};
    SCOPED_TRACE(describe(second));
    const int64_t pixels = second.batch * element_count(second.window.image_shape());
    const Convolution first{
        .batch = pixels,
        .inputs = dice(1, 20),
        .outputs = second.groups,
        .window = {{WindowAxis()}},
        .activation = {i % 2 == 0 ? Activation::Kind::Relu : Activation::Kind::HardSwish}};
    const Floats input = random_floats(pixels * first.inputs, 1);
    const Floats biases = random_floats(2 * second.groups, 2);
    const float* const second_bias = biases.data() + second.groups;
    for_each_instruction_set([&] {
      Floats first_weights(packed_conv_floats(first));
      Floats second_weights(packed_depthwise_floats(second));
      pack_conv_weights(first, random_floats(first.inputs * first.outputs, 3).data(), first_weights.data());
      pack_depthwise_weights(second, random_floats(second.groups * second.taps(), 4).data(),
                             second_weights.data());
      Floats wide(pixels * second.groups);
      Floats expected(second.batch * element_count(second.window.windows_shape()) * second.groups);
      run(plan_gemm_conv(first), {input.data(), first_weights.data(), biases.data(), nullptr, wide.data()});
      run(plan_depthwise_conv(second),
          {wide.data(), second_weights.data(), second_bias, nullptr, expected.data()});

      const ExpandedPlan plan = plan_expanded_conv({first.inputs, first.activation, second});
      const Block scratch(plan.scratch_bytes);
      std::fill_n(scratch.data(), scratch.size(), std::byte{0xFF});
      Floats output(expected.size(), kNaN);
      plan.run({input.data(), first_weights.data(), biases.data(), second_weights.data(), second_bias,
                output.data(), scratch.data()});
      EXPECT_TRUE(all_close(output, expected, 0));
    });
  }
}

}  // namespace
}  // namespace onnxrun::kernels::conv_samples
