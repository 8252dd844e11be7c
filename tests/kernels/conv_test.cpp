// Convolution by products and by oneDNN.
#include "conv_samples.h"

namespace onnxrun::kernels::conv_samples {
namespace {

TEST_F(Conv, OneDnnAgreesWhereverItIsChosen) {
  if (!onednn::version()) GTEST_SKIP() << "built without oneDNN";
  int chosen = 0;
  for (int i = 0; i < 200; ++i) {
    Convolution conv = random_conv(dice, 1 + i % 3);
    conv.transposed = i % 2 == 1;
    for (WindowAxis& axis : conv.window.axes) axis.pad_end = conv.transposed ? axis.overhang() : axis.pad_end;
    const std::optional<ConvPlan> plan = plan_onednn_conv(conv, true);
    if (!plan) continue;
    ++chosen;
    const Sample sample(conv);
    Floats output(sample.output.size(), kNaN);
    run(*plan, {sample.input.data(), sample.weights.data(), sample.bias.data(), nullptr, output.data()});
    EXPECT_TRUE(all_close(output, sample.output)) << plan->name << ": " << describe(conv);
  }
  EXPECT_GT(chosen, 50);
}

TEST_F(Conv, OneDnnHasFastKernelsForUsualShapes) {
  if (!onednn::version()) GTEST_SKIP() << "built without oneDNN";
  Convolution depthwise = square_conv(1, 1, 56, 3);
  depthwise.groups = 96;
  Convolution upsampling = square_conv(64, 32, 57, 3, 2);
  upsampling.transposed = true;
  for (const Convolution& conv : {square_conv(3, 64, 224, 7, 2), square_conv(64, 64, 56, 3),
                                  square_conv(256, 64, 14, 1), depthwise, upsampling}) {
    EXPECT_TRUE(plan_onednn_conv(conv, true)) << describe(conv);
  }
}

TEST_F(Conv, GemmAndDirect) {
  for (const auto plan : {plan_gemm_conv, plan_direct_conv}) {
    const Algorithm algorithm{packed_conv_floats, pack_conv_weights, plan};
    for (int i = 0; i < 120; ++i) check_channels_last(random_conv(dice, 1 + i % 3), algorithm, i % 2 == 0);
    Convolution groups = square_conv(8, 8, 9, 3);
    groups.groups = 21;
    Convolution sparse = square_conv(300, 90, 7, 3);  // most taps lie in the padding
    for (WindowAxis& axis : sparse.window.axes) axis.dilation = axis.pad_begin = axis.pad_end = 6;
    for (const Convolution& conv :
         {square_conv(3, 20, 37, 7, 2), square_conv(3, 80, 45, 3), square_conv(131, 70, 5, 3),
          square_conv(1030, 9, 19, 1), square_conv(13, 130, 11, 1), groups, sparse}) {
      for (const bool leaky : {false, true}) check_channels_last(conv, algorithm, leaky);
    }
  }
}

TEST_F(Conv, FewOutputs) {
  const Algorithm algorithm{[](const Convolution& conv) { return conv.outputs * conv.taps() * conv.inputs; },
                            pack_few_outputs_weights, plan_few_outputs_conv};
  for (int i = 0; i < 60; ++i) {
    Convolution conv = random_conv(dice, 1 + i % 3);
    conv.groups = 1;
    conv.inputs = dice(8, 40);
    conv.outputs = 1 + i % kFewOutputs;
    check_channels_last(conv, algorithm, i % 5 == 0);
  }
}

TEST_F(Conv, GemmInBf16) {
  for (int i = 0; i < 12; ++i) {
    Convolution conv = random_conv(dice, 1 + i % 3);
    conv.precision = Precision::BF16;
    check_channels_last(conv, {packed_conv_floats, pack_conv_weights, plan_gemm_conv}, false);
  }
}

TEST_F(Conv, NarrowGroups) {
  if (!onednn::version()) GTEST_SKIP() << "built without oneDNN";
  int chosen = 0;
  for (int i = 0; i < 90; ++i) {
    Convolution conv = random_conv(dice, 1 + i % 3);
    conv.groups = dice(2, 19);
    conv.inputs = dice(1, 4);
    conv.outputs = dice(1, 4);
    const auto planned = [](const Convolution& own) { return plan_narrow_groups_conv(own, true, true); };
    const std::optional<OneDnnConv> narrow = planned(conv);
    if (!narrow) continue;
    ++chosen;
    check_channels_last(conv,
                        {[&](const Convolution&) { return narrow->packed_floats; }, narrow->pack,
                         [&](const Convolution& own) { return planned(own)->plan; }},
                        i % 2 == 0);
  }
  EXPECT_GT(chosen, 10);
}

TEST_F(Conv, Transposed) {
  const Algorithm algorithm{packed_transposed_conv_floats, pack_transposed_conv_weights,
                            plan_transposed_conv};
  for (int i = 0; i < 90; ++i) {
    Convolution conv = random_conv(dice, 1 + i % 3);
    if (i % 15 == 0) conv.window.axes[0] = fitted({dice(500, 900), 0, dice(2, 9), dice(1, 3), 1, 2, 1});
    conv.transposed = true;
    check_channels_last(conv, algorithm, i % 2 == 0);
  }
}

}  // namespace
}  // namespace onnxrun::kernels::conv_samples
