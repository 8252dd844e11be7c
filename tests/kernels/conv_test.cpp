// Each algorithm against the plain loop in double, on seeded random geometries.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "core/system/storage.h"
#include "core/system/thread_pool.h"
#include "kernels/conv/algorithms.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/onednn/version.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using testing::all_close;
using testing::for_each_instruction_set;
using testing::random_floats;
using Floats = std::vector<float>;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

class Dice {
 public:
  int64_t operator()(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % (most - least + 1));
  }

 private:
  std::mt19937 engine_{7};
};

WindowAxis fitted(WindowAxis axis) {
  axis.image = std::max(axis.image, axis.extent() - axis.pad_begin - axis.pad_end);
  axis.windows = (axis.image + axis.pad_begin + axis.pad_end - axis.extent()) / axis.stride + 1;
  return axis;
}

Convolution random_conv(Dice& dice, int64_t rank) {
  Convolution conv{.batch = dice(1, 2), .groups = dice(1, 2), .inputs = dice(1, 12), .outputs = dice(1, 20)};
  for (int64_t i = 0; i < rank; ++i) {
    conv.window.axes.push_back(fitted({.image = dice(1, 24 / rank),
                                       .kernel = dice(1, 4),
                                       .stride = dice(1, 3),
                                       .dilation = dice(1, 2),
                                       .pad_begin = dice(0, 2),
                                       .pad_end = dice(0, 2)}));
  }
  return conv;
}

Convolution square_conv(int64_t inputs, int64_t outputs, int64_t side, int64_t kernel, int64_t stride = 1) {
  const WindowAxis axis = fitted({side, 0, kernel, stride, 1, kernel / 2, kernel / 2});
  return {.inputs = inputs, .outputs = outputs, .window = {{axis, axis}}};
}

std::string describe(const Convolution& conv) {
  const WindowGeometry& window = conv.window;
  return format("{} frames, {} groups of {} to {}, image {}, kernel {}, strides {}, dilations {}, pads {} {}",
                conv.batch, conv.groups, conv.inputs, conv.outputs, window.image_shape(),
                window.kernel_shape(), window.each(&WindowAxis::stride), window.each(&WindowAxis::dilation),
                window.each(&WindowAxis::pad_begin), window.each(&WindowAxis::pad_end));
}

// Channels-first operands, and what the plain loop makes of them.
struct Sample {
  explicit Sample(const Convolution& conv) {
    int64_t input_pixels = element_count(conv.window.image_shape());
    int64_t output_pixels = element_count(conv.window.windows_shape());
    if (conv.transposed) std::swap(input_pixels, output_pixels);
    input = random_floats(conv.batch * conv.groups * conv.inputs * input_pixels, 1);
    weights = random_floats(conv.groups * conv.inputs * conv.outputs * conv.taps(), 2);
    for (float& weight : weights) weight /= std::sqrt(conv.inputs * conv.taps());
    bias = random_floats(conv.groups * conv.outputs, 3);

    const auto widen = [](const Floats& values) { return std::vector<double>(values.begin(), values.end()); };
    std::vector<double> result(conv.batch * conv.groups * conv.outputs * output_pixels);
    convolve_plainly<double>(
        conv, {widen(input).data(), widen(weights).data(), widen(bias).data(), nullptr, result.data()});
    output.assign(result.begin(), result.end());
  }

  Floats input, weights, bias, output;
};

Floats channels_last(const Floats& planes, int64_t batch, int64_t channels) {
  Floats pixels(planes.size());
  const Shape shape{batch, channels, std::ssize(planes) / batch / channels};
  StridedCopy::transpose(shape, {0, 2, 1}, sizeof(float))(planes.data(), pixels.data());
  return pixels;
}

Floats max_pool(const Convolution& conv, const Floats& pixels) {
  const int64_t channels = conv.groups * conv.outputs;
  const int64_t height = conv.window.axes[0].windows;
  const int64_t width = conv.window.axes[1].windows;
  const Shape shape{conv.batch, height / 2, width / 2, channels};
  Floats pooled;
  Ints at(4);
  do {
    const float* corner = &pixels[((at[0] * height + 2 * at[1]) * width + 2 * at[2]) * channels + at[3]];
    const std::array four{corner[0], corner[channels], corner[width * channels],
                          corner[(width + 1) * channels]};
    const bool has_nan = std::ranges::any_of(four, [](float value) { return std::isnan(value); });
    pooled.push_back(has_nan ? kNaN : std::ranges::max(four));
  } while (next_index(at, shape));
  return pooled;
}

void run(const ConvPlan& plan, ConvData<float> data) {
  const Block scratch(plan.scratch_bytes);
  std::fill_n(scratch.data(), scratch.size(), std::byte{0xFF});
  data.scratch = scratch.data();
  plan.run(data);
}

struct Algorithm {
  std::function<int64_t(const Convolution&)> packed_floats;
  std::function<void(const Convolution&, const void*, float*)> pack;
  std::function<ConvPlan(const Convolution&)> plan;
};

// With an activation and, where the algorithm takes one, a residual in the output's own memory.
void check_channels_last(Convolution conv, const Algorithm& algorithm, bool leaky) {
  SCOPED_TRACE(describe(conv));
  conv.activation = leaky ? Activation{Activation::Kind::LeakyRelu, 0.25F}
                          : Activation{Activation::Kind::Clip, -0.5F, 1.5F};
  const Sample sample(conv);
  const Floats input = channels_last(sample.input, conv.batch, conv.groups * conv.inputs);
  Floats expected = channels_last(sample.output, conv.batch, conv.groups * conv.outputs);
  const bool adds = !conv.max_pool && !conv.transposed;
  const Floats residual = random_floats(std::ssize(expected), 4);
  for (size_t i = 0; i < expected.size(); ++i) {
    const float sum = expected[i] + (adds ? residual[i] : 0);
    expected[i] = leaky ? std::max(sum, sum / 4) : std::clamp(sum, -0.5F, 1.5F);
  }
  if (conv.max_pool) expected = max_pool(conv, expected);

  for_each_instruction_set([&] {
    Floats packed(algorithm.packed_floats(conv), kNaN);
    algorithm.pack(conv, sample.weights.data(), packed.data());
    Floats output = adds ? residual : Floats(expected.size(), kNaN);
    run(algorithm.plan(conv),
        {input.data(), packed.data(), sample.bias.data(), adds ? output.data() : nullptr, output.data()});
    EXPECT_TRUE(all_close(output, expected, conv.precision == Precision::BF16 ? 1e-2 : 2e-5));
  });
}

class Conv : public ::testing::Test {
 protected:
  Dice dice;

 private:
  ThreadPool pool_{3};
  ThreadPool::Scope scope_{pool_};
};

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
}  // namespace onnxrun::kernels
