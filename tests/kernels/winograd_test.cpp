// Winograd's algorithms, and the guards that keep them from what they would get wrong.
#include "conv_samples.h"

namespace onnxrun::kernels::conv_samples {
namespace {

TEST_F(Conv, Winograd) {
  const Algorithm algorithm{packed_conv_floats, pack_conv_weights, plan_winograd_conv};
  for (int i = 0; i < 45; ++i) {
    Convolution conv{.batch = dice(1, 2),
                     .groups = dice(1, 2),
                     .inputs = dice(16, 37),
                     .outputs = dice(1, 70),
                     .max_pool = i % 3 == 0};
    if (i % 6 == 1) conv.window.axes = {random_conv(dice, 3).window.axes[0]};
    for (int axis = 0; axis < 2; ++axis) {
      conv.window.axes.push_back(fitted({.image = dice(4, 15),
                                         .kernel = 3,
                                         .dilation = i % 3 == 2 ? dice(1, 3) : 1,
                                         .pad_begin = dice(0, 3),
                                         .pad_end = dice(0, 2)}));
    }
    ASSERT_TRUE(winograd_applies(conv));
    check_channels_last(conv, algorithm, i % 2 == 0);
  }
  // Many tiles of few channels, in both forms; and few tiles of many.
  Convolution pooled = square_conv(17, 35, 55, 3);
  pooled.max_pool = true;
  for (const Convolution& conv : {pooled, square_conv(33, 3, 70, 3), square_conv(530, 37, 7, 3)}) {
    check_channels_last(conv, algorithm, false);
  }
}

TEST_F(Conv, WinogradAlongLines) {
  const Algorithm algorithm{packed_conv_floats, pack_conv_weights, plan_winograd_line_conv};
  for (int i = 0; i < 40; ++i) {
    Convolution conv{.batch = dice(1, 2), .inputs = dice(1, 37), .outputs = dice(1, 70)};
    if (i % 4 == 1) conv.window.axes.push_back(fitted({.image = 3}));
    conv.window.axes.push_back(
        fitted({dice(1, i % 8 == 0 ? 900 : 60), 0, 3 + i % 5, 1, dice(1, 3), dice(0, 7), dice(0, 7)}));
    if (i % 4 == 2) conv.window.axes.emplace_back();
    check_channels_last(conv, algorithm, i % 3 == 0);
  }
}

// Too large for the plain loop.
TEST_F(Conv, WinogradOnAWideLayerOfSeveralBlocks) {
  const Convolution conv = square_conv(1100, 65, 43, 3);
  const Floats input = random_floats(43 * 43 * conv.inputs, 1);
  Floats weights = random_floats(9 * conv.inputs * conv.outputs, 2);
  for (float& weight : weights) weight /= 100;
  Floats packed(packed_conv_floats(conv));
  pack_conv_weights(conv, weights.data(), packed.data());
  Floats expected(43 * 43 * conv.outputs);
  Floats output(expected.size(), kNaN);
  run(plan_gemm_conv(conv), {.input = input.data(), .weights = packed.data(), .output = expected.data()});
  run(plan_winograd_conv(conv), {.input = input.data(), .weights = packed.data(), .output = output.data()});
  EXPECT_TRUE(all_close(output, expected, 1e-4));
}

struct Outcome {
  std::string kernel;
  Floats output;
};

// The residual is in the output's own memory.
Outcome run_chosen(const Convolution& conv, bool winograd, const Floats& input, const Floats& weights,
                   Floats residual = {}) {
  const bool adds = !residual.empty();
  const ConvMethod method = choose_conv_method(conv, {.has_residual = adds, .winograd = winograd});
  const PackedFilters filters = method.pack(weights.data());
  const ConvPlan plan = method.plan(filters);
  Floats output = std::move(residual);
  output.resize(element_count(conv.window.windows_shape()) * conv.outputs / (conv.max_pool ? 4 : 1), kNaN);
  run(plan, {input.data(), filters.data(), nullptr, adds ? output.data() : nullptr, output.data()});
  return {plan.name, output};
}

// A narrow layer and a wide one, each with tiles that overhang the image.
const std::array kWinogradLayers{square_conv(19, 21, 50, 3), square_conv(40, 70, 14, 3)};

TEST_F(Conv, WinogradKeepsAnOddPixelToItsWindows) {
  for (Convolution conv : kWinogradLayers) {
    conv.activation = {Activation::Kind::LeakyRelu, 0.25F};
    const int64_t pixels = element_count(conv.window.image_shape());
    const Floats weights = random_floats(9 * conv.inputs * conv.outputs, 2);
    const Floats residual = random_floats(pixels * conv.outputs, 3);
    Convolution pooled = conv;
    pooled.max_pool = true;
    for (const float odd : {kNaN, INFINITY, -INFINITY, -3e38F, 1e12F, -99999.0F}) {
      SCOPED_TRACE(odd);
      Floats input = random_floats(pixels * conv.inputs, 1);
      for (const int64_t pixel : {int64_t{0}, conv.window.axes[1].image - 1, dice(pixels / 3, pixels / 2)})
        input[pixel * conv.inputs + dice(0, conv.inputs - 1)] = odd;
      for_each_instruction_set([&] {
        const Outcome fast = run_chosen(conv, true, input, weights, residual);
        EXPECT_EQ(fast.kernel, "winograd_f43");
        EXPECT_TRUE(all_close(fast.output, run_chosen(conv, false, input, weights, residual).output, 2e-4));
        EXPECT_TRUE(all_close(run_chosen(pooled, true, input, weights).output,
                              max_pool(conv, run_chosen(conv, false, input, weights).output), 2e-4));
      });
    }
  }
}

TEST_F(Conv, WinogradGuardsDilatedTilesOfSeveralSlices) {
  const WindowAxis across = fitted({30, 0, 3, 1, 2, 2, 2});
  const Convolution conv{
      .inputs = 16, .outputs = 20, .window = {{fitted({3, 0, 3, 1, 1, 1, 1}), across, across}}};
  Floats input = random_floats(3 * 30 * 30 * conv.inputs, 1);
  for (const float odd : {kNaN, INFINITY, 1e9F}) input[dice(0, std::ssize(input) - 1)] = odd;
  const Floats weights = random_floats(27 * conv.inputs * conv.outputs, 2);
  const Outcome fast = run_chosen(conv, true, input, weights);
  EXPECT_EQ(fast.kernel, "winograd_f43");
  EXPECT_TRUE(all_close(fast.output, run_chosen(conv, false, input, weights).output, 2e-4));
}

TEST_F(Conv, WinogradAlongLinesKeepsOddValuesToTheirWindows) {
  for (const int64_t taps : {3, 5, 7}) {
    const Convolution conv{
        .inputs = 64, .outputs = 70, .window = {{fitted({400, 0, taps, 1, 1, taps / 2, taps / 2})}}};
    Floats input = random_floats(400 * conv.inputs, 1);
    for (int64_t pixel = 20; const float odd : {kNaN, INFINITY, 1e9F})
      input[(pixel += 41) * conv.inputs + 3] = odd;
    std::fill_n(&input[301 * conv.inputs], taps * conv.inputs, 0.0F);
    const Floats weights = random_floats(taps * conv.inputs * conv.outputs, 2);
    const Outcome fast = run_chosen(conv, true, input, weights);
    EXPECT_EQ(fast.kernel, "winograd_line");
    EXPECT_TRUE(all_close(fast.output, run_chosen(conv, false, input, weights).output, 2e-4));
    const auto silent = std::span(fast.output).subspan((301 + taps / 2) * conv.outputs, conv.outputs);
    EXPECT_TRUE(all_close(silent, Floats(conv.outputs), 0));
  }
}

TEST_F(Conv, WinogradGivesZeroForAWindowOfZeros) {
  for (const Convolution& conv : kWinogradLayers) {
    const int64_t side = conv.window.axes[0].image;
    const Floats weights = random_floats(9 * conv.inputs * conv.outputs, 2);
    for (int64_t corner = 0; corner < 16; ++corner) {
      const int64_t top = 3 + corner / 4;
      const int64_t left = 3 + corner % 4;
      Floats input = random_floats(side * side * conv.inputs, 1);
      for (int64_t row = top; row < top + 3; ++row)
        std::fill_n(&input[(row * side + left) * conv.inputs], 3 * conv.inputs, 0.0F);
      const Outcome fast = run_chosen(conv, true, input, weights);
      EXPECT_EQ(fast.kernel, "winograd_f43");
      const auto centre =
          std::span(fast.output).subspan(((top + 1) * side + left + 1) * conv.outputs, conv.outputs);
      EXPECT_TRUE(all_close(centre, Floats(conv.outputs), 0));
    }
  }
}

TEST_F(Conv, OneHandmadeOrHugeFilterKeepsWinogradAway) {
  const Convolution conv = square_conv(24, 24, 20, 3);
  Convolution pooled = conv;
  pooled.max_pool = true;
  Floats input = random_floats(20 * 20 * conv.inputs, 1);
  for (float& value : input) value = std::round(3 * value);
  const int64_t depth = 9 * conv.inputs;
  for (const Floats& taps : {Floats{1}, Floats{1.0F / 9}, Floats{-1, 0, 77}, Floats{0.0625F, 0.125F, 4.25F},
                             Floats{0, 0.3F, -0.1F}, Floats{0.123F, 1e9F}, Floats{0.123F, INFINITY}}) {
    Floats weights = random_floats(depth * conv.outputs, 2);
    for (int64_t i = 0; i < depth; ++i) weights[5 * depth + i] = taps[i % taps.size()];
    const Outcome outcome = run_chosen(conv, true, input, weights);
    EXPECT_NE(outcome.kernel, "winograd_f43") << taps.back();
    if (std::abs(taps.back()) > 1e6) continue;
    const Outcome small = run_chosen(pooled, true, input, weights);
    EXPECT_EQ(small.kernel, "direct_tiles+max_pool");
    EXPECT_TRUE(all_close(small.output, max_pool(conv, outcome.output), 1e-4));
  }
}

TEST_F(Conv, WinogradIsChosenOnlyWhereItPays) {
  EXPECT_TRUE(winograd_pays(square_conv(64, 64, 56, 3)));
  EXPECT_TRUE(winograd_pays(square_conv(256, 256, 14, 3)));
  EXPECT_FALSE(winograd_pays(square_conv(512, 512, 2, 3)));
  EXPECT_FALSE(winograd_pays(square_conv(3, 64, 224, 3)));
  EXPECT_FALSE(winograd_pays(square_conv(64, 64, 56, 3, 2)));

  Convolution pooled = square_conv(64, 64, 56, 3);
  pooled.max_pool = true;
  EXPECT_TRUE(winograd_pays(pooled));
  pooled.activation = {Activation::Kind::Gelu};
  EXPECT_FALSE(winograd_pays(pooled));
}

}  // namespace
}  // namespace onnxrun::kernels::conv_samples
