// Seeded random convolutions, and the check of an algorithm against the plain loop in double.
#pragma once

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

namespace onnxrun::kernels::conv_samples {

using testing::all_close;
using testing::for_each_instruction_set;
using testing::random_floats;
using Floats = std::vector<float>;

inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

class Dice {
 public:
  int64_t operator()(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % (most - least + 1));
  }

 private:
  std::mt19937 engine_{7};
};

inline WindowAxis fitted(WindowAxis axis) {
  axis.image = std::max(axis.image, axis.extent() - axis.pad_begin - axis.pad_end);
  axis.windows = (axis.image + axis.pad_begin + axis.pad_end - axis.extent()) / axis.stride + 1;
  return axis;
}

inline Convolution random_conv(Dice& dice, int64_t rank) {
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

inline Convolution square_conv(int64_t inputs, int64_t outputs, int64_t side, int64_t kernel,
                               int64_t stride = 1) {
  const WindowAxis axis = fitted({side, 0, kernel, stride, 1, kernel / 2, kernel / 2});
  return {.inputs = inputs, .outputs = outputs, .window = {{axis, axis}}};
}

inline std::string describe(const Convolution& conv) {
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

inline Floats channels_last(const Floats& planes, int64_t batch, int64_t channels) {
  Floats pixels(planes.size());
  const Shape shape{batch, channels, std::ssize(planes) / batch / channels};
  StridedCopy::transpose(shape, {0, 2, 1}, sizeof(float))(planes.data(), pixels.data());
  return pixels;
}

inline Floats max_pool(const Convolution& conv, const Floats& pixels) {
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

inline void run(const ConvPlan& plan, ConvData<float> data) {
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
inline void check_channels_last(Convolution conv, const Algorithm& algorithm, bool leaky) {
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

}  // namespace onnxrun::kernels::conv_samples
