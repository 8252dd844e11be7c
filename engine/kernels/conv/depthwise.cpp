// Channels-last depthwise convolution: the lanes of a vector are channels.
#include <algorithm>

#include "core/system/threads.h"
#include "kernels/conv/algorithms.h"
#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());

// Neighbouring windows of one line that have the same taps on the image. Steps count floats.
struct Strip {
  const float* input;    // the first window's first tap on the image
  const float* weights;  // that tap's
  const float* bias;
  const float* residual;
  float* output;
  int64_t channels;
  int64_t rows;
  int64_t columns;
  int64_t window_step;
  int64_t row_step;
  int64_t column_step;
  int64_t weight_row_step;
  SplitActivation activation;
};

// Each weight is loaded once for kWindows windows. A kSize that is not 0 is the number of columns.
template <int kWindows, int kSize, class Load>
HWY_INLINE void convolve_vector(const Strip& strip, int64_t channel, int64_t count, const Load& load) {
  const Tag d;
  Vector sums[kWindows];
  const Vector bias = strip.bias != nullptr ? load(strip.bias + channel) : hn::Zero(d);
#pragma GCC unroll 4
  for (Vector& sum : sums) sum = bias;

  const auto add_tap = [&](int64_t row, int64_t column) HWY_ATTR {
    const Vector weight =
        load(strip.weights + row * strip.weight_row_step + column * strip.channels + channel);
    const float* input = strip.input + row * strip.row_step + column * strip.column_step + channel;
#pragma GCC unroll 4
    for (int i = 0; i < kWindows; ++i)
      sums[i] = hn::MulAdd(load(input + i * strip.window_step), weight, sums[i]);
  };
  for (int64_t row = 0; row < strip.rows; ++row) {
    if constexpr (kSize != 0) {
#pragma GCC unroll 3
      for (int column = 0; column < kSize; ++column) add_tap(row, column);
    } else {
      for (int64_t column = 0; column < strip.columns; ++column) add_tap(row, column);
    }
  }

#pragma GCC unroll 4
  for (int i = 0; i < kWindows; ++i) {
    const int64_t at = i * strip.channels + channel;
    if (strip.residual != nullptr) sums[i] = hn::Add(sums[i], load(strip.residual + at));
    store_first(clip(d, sums[i], strip.activation.low, strip.activation.high), strip.output + at, count);
  }
}

// By value, so that the compiler knows that no store changes it.
template <int kWindows, int kSize>
HWY_FLATTEN void convolve_strip(const Strip strip) {
  const Tag d;
  int64_t channel = 0;
  for (; channel + kLanes <= strip.channels; channel += kLanes) {
    convolve_vector<kWindows, kSize>(strip, channel, kLanes,
                                     [&](const float* at) HWY_ATTR { return hn::LoadU(d, at); });
  }
  if (const int64_t rest = strip.channels - channel; rest > 0) {
    convolve_vector<kWindows, 0>(strip, channel, rest,
                                 [&](const float* at) HWY_ATTR { return hn::LoadN(d, at, rest); });
  }
}

}  // namespace

void convolve_depthwise_line(const Convolution& conv, const ConvData<float>& data, int64_t line) {
  constexpr int kWide = 4;
  const WindowAxis& y = conv.window.axes[0];
  const WindowAxis& x = conv.window.axes[1];
  const int64_t channels = conv.groups;
  const Range rows = y.taps(line % y.windows);
  const int64_t first_row = line / y.windows * y.image + y.start(line % y.windows) + rows.begin * y.dilation;
  const Range inner{x.windows_with(0).begin, x.windows_with(x.kernel - 1).end};

  Strip strip{.bias = data.bias,
              .channels = channels,
              .window_step = x.stride * channels,
              .row_step = y.dilation * x.image * channels,
              .column_step = x.dilation * channels,
              .weight_row_step = x.kernel * channels,
              .activation = SplitActivation(conv.activation)};
  for (int64_t window = 0; window < x.windows;) {
    const bool is_inner = window >= inner.begin && window < inner.end && x.start(window) >= 0;
    const Range columns = is_inner ? Range{0, x.kernel} : x.taps(window);
    strip.columns = columns.size();
    strip.rows = columns.size() > 0 ? rows.size() : 0;
    if (strip.rows > 0) {
      strip.input =
          data.input + (first_row * x.image + x.start(window) + columns.begin * x.dilation) * channels;
      strip.weights = data.weights + (rows.begin * x.kernel + columns.begin) * channels;
    }
    const int64_t at = (line * x.windows + window) * channels;
    strip.residual = data.residual != nullptr ? data.residual + at : nullptr;
    strip.output = data.output + at;
    if (is_inner && window + kWide <= inner.end) {
      x.kernel == 3 ? convolve_strip<kWide, 3>(strip) : convolve_strip<kWide, 0>(strip);
      window += kWide;
    } else {
      strip.columns == 3 ? convolve_strip<1, 3>(strip) : convolve_strip<1, 0>(strip);
      ++window;
    }
  }
  activate_rows(strip.activation.rest, data.output + line * x.windows * channels, 1, 0, x.windows * channels);
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(convolve_depthwise_line);

bool is_depthwise(const Convolution& conv) {
  return conv.inputs == 1 && conv.outputs == 1 && conv.window.rank() <= 2;
}

void pack_depthwise_weights(const Convolution& conv, const void* weights, float* packed) {
  const UnalignedFloat* source = static_cast<const UnalignedFloat*>(weights);
  const int64_t taps = conv.taps();
  for (int64_t channel = 0; channel < conv.groups; ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap)
      packed[tap * conv.groups + channel] = source[channel * taps + tap];
  }
}

ConvPlan plan_depthwise_conv(const Convolution& conv) {
  Convolution planar = conv;
  planar.window = conv.window.with_rank(2);
  const int64_t lines = conv.batch * planar.window.axes[0].windows;
  const int64_t line_cost = planar.window.axes[1].windows * conv.groups;
  return {"depthwise", 0, [=](const ConvData<float>& data) {
            parallel_tapering(lines, ceil_div(kLeastTaskWork / 16, line_cost + 1), [&](Range part, int) {
              for (int64_t line = part.begin; line < part.end; ++line) {
                HWY_DYNAMIC_DISPATCH(convolve_depthwise_line)(planar, data, line);
              }
            });
          }};
}

}  // namespace onnxrun::kernels
#endif
