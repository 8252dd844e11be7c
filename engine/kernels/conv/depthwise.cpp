// Channels-last depthwise convolution: the lanes of a vector are channels.
//
// A strip is a few windows of a line whose taps fall on the same columns. Each input vector is loaded once
// and meets every weight that it is under.
#include <algorithm>

#include "core/system/threads.h"
#include "kernels/conv/algorithms.h"
#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/epilogue-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int kWindows = 7;  // which leaves registers for a row of 7 weights

// Steps and offsets count floats.
struct Strip {
  const float* input;
  int64_t origin;        // of the first window's first tap in the first of the `rows`, perhaps in the padding
  const float* weights;  // that tap's
  const float* bias;
  const float* residual;
  float* output;
  int64_t channels;
  int64_t windows;
  int64_t rows;  // of taps that are on the image
  int64_t row_step;
  int64_t column_step;
  int64_t output_step;
  float low;
  float high;

  // A row of taps is taken in pieces, and each piece has a bit for every column that is on the image and
  // needed.
  std::span<const uint32_t> pieces;
  int64_t piece_step;
};

// kTaps is the size of a piece, and kStride the distance between windows in columns.
template <int kTaps, int kStride, class Part>
HWY_INLINE void convolve_vector(const Strip& strip, int64_t channel, Part part) {
  constexpr int kColumns = (kWindows - 1) * kStride + kTaps;
  const FloatTag d;
  FloatVector sums[kWindows];
  const FloatVector bias = strip.bias != nullptr ? part.load(strip.bias + channel) : hn::Zero(d);
  for_each_sum<1, kWindows>([&](int, int i) HWY_ATTR { sums[i] = bias; });

  const float* weights = strip.weights + channel;
  const auto add_piece = [&](int64_t at, uint32_t columns) HWY_ATTR {
    FloatVector taps[kTaps];
    for_each_sum<1, kTaps>([&](int, int tap) HWY_ATTR {
      taps[tap] = part.load(weights);
      weights += strip.channels;
    });
#pragma GCC unroll 19
    for (int column = 0; column < kColumns; ++column, at += strip.column_step) {
      if (HWY_UNLIKELY((columns >> column & 1) == 0)) continue;
      const FloatVector value = part.load(strip.input + at);
      for_each_sum<1, kWindows>([&](int, int i) HWY_ATTR {
        const int tap = column - i * kStride;
        if (tap >= 0 && tap < kTaps) sums[i] = hn::MulAdd(value, taps[tap], sums[i]);
      });
    }
  };
  for (int64_t row = 0, at = strip.origin + channel; row < strip.rows; ++row, at += strip.row_step) {
    if constexpr (kTaps > 1) {
      add_piece(at, strip.pieces[0]);
    } else {
      for (size_t piece = 0; piece < strip.pieces.size(); ++piece)
        add_piece(at + static_cast<int64_t>(piece) * strip.piece_step, strip.pieces[piece]);
    }
  }

  int64_t at = channel;
  for_each_sum<1, kWindows>([&](int, int i) HWY_ATTR {
    if (HWY_UNLIKELY(i >= strip.windows)) return;
    if (strip.residual != nullptr) sums[i] = hn::Add(sums[i], part.load(strip.residual + at));
    part.store(clip(d, sums[i], strip.low, strip.high), strip.output + at);
    at += strip.output_step;
  });
}

// By value, so that the compiler knows that no store changes it.
template <int kTaps, int kStride>
HWY_FLATTEN void convolve_strip(const Strip strip) {
  for_each_vector(strip.channels, [&](int64_t channel, auto part)
                                      HWY_ATTR { convolve_vector<kTaps, kStride>(strip, channel, part); });
}

// How the windows of a line are cut into strips.
struct StripForm {
  void (*convolve)(Strip) = convolve_strip<1, 1>;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t spacing = 1;  // of a strip's windows
  int64_t column_pixels;

  explicit StripForm(const WindowAxis& x) : column_pixels(x.stride) {
    const bool slides = x.stride == 1 || (x.stride == 2 && x.dilation == 1);
    if (!slides || (x.kernel != 3 && x.kernel != 5 && x.kernel != 7) || x.dilation > x.windows) return;
    constexpr std::array kKernels{convolve_strip<3, 1>, convolve_strip<3, 2>, convolve_strip<5, 1>,
                                  convolve_strip<5, 2>, convolve_strip<7, 1>, convolve_strip<7, 2>};
    convolve = kKernels[x.kernel - 3 + x.stride - 1];
    taps = x.kernel;
    stride = x.stride;
    spacing = column_pixels = x.dilation;
  }
};

// `pieces` has room for a row of taps.
void convolve_depthwise(const Convolution& conv, const ConvData<float>& data, int64_t line, Range windows,
                        uint32_t* pieces) {
  const WindowAxis& y = conv.window.axes[0];
  const WindowAxis& x = conv.window.axes[1];
  const int64_t channels = conv.groups;
  const Range rows = y.taps(line % y.windows);
  const int64_t first_row = line / y.windows * y.image + y.start(line % y.windows) + rows.begin * y.dilation;
  const StripForm form(x);
  const SplitActivation activation(conv.activation);

  Strip strip{.input = data.input,
              .weights = data.weights + rows.begin * x.kernel * channels,
              .bias = data.bias,
              .channels = channels,
              .rows = rows.size(),
              .row_step = y.dilation * x.image * channels,
              .column_step = form.column_pixels * channels,
              .output_step = form.spacing * channels,
              .low = activation.low,
              .high = activation.high,
              .pieces = {pieces, static_cast<size_t>(x.kernel / form.taps)},
              .piece_step = x.dilation * channels};
  for (int64_t first = windows.begin; first < windows.end; first += kWindows * form.spacing) {
    const int64_t end = std::min(first + kWindows * form.spacing, windows.end);
    for (int64_t window = first; window < std::min(first + form.spacing, end); ++window) {
      strip.windows = form.spacing == 1 ? end - window : ceil_div(end - window, form.spacing);
      const int64_t needed = (strip.windows - 1) * form.stride + form.taps;
      for (size_t piece = 0; piece < strip.pieces.size(); ++piece) {
        const int64_t left = x.start(window) + static_cast<int64_t>(piece) * x.dilation;
        const bool is_inner = left >= 0 && left + (needed - 1) * form.column_pixels < x.image;
        const Range columns =
            is_inner ? Range{0, needed} : x.steps_on_image(left, form.column_pixels, needed);
        pieces[piece] = (1U << columns.end) - (1U << columns.begin);
      }
      const int64_t at = (line * x.windows + window) * channels;
      strip.origin = (first_row * x.image + x.start(window)) * channels;
      strip.residual = data.residual != nullptr ? data.residual + at : nullptr;
      strip.output = data.output + at;
      form.convolve(strip);
    }
  }
  if (!activation.has_rest()) return;
  activate_rows(activation.rest, data.output + (line * x.windows + windows.begin) * channels, 1, 0,
                windows.size() * channels);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(convolve_depthwise);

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
  // A column is better taken as a line.
  if (conv.window.rank() == 2 && conv.window.axes[1] == WindowAxis()) planar.window.axes.pop_back();
  planar.window = planar.window.with_rank(2);
  const int64_t lines = conv.batch * planar.window.axes[0].windows;
  const int64_t width = planar.window.axes[1].windows;
  // Sound has one long line, which the threads must share.
  constexpr int64_t kMostWindows = 112;
  const int64_t parts = ceil_div(width, kMostWindows);
  const int64_t part_cost = std::min(width, kMostWindows) * conv.groups * conv.taps();
  const int64_t worker_pieces = round_up(planar.window.axes[1].kernel, kLineFloats);

  auto run = [=](const ConvData<float>& data) {
    parallel_tapering(lines * parts, ceil_div(kLeastTaskWork / 2, part_cost + 1),
                      [&](Range range, int worker) {
                        for (int64_t index = range.begin; index < range.end; ++index) {
                          const int64_t first = index % parts * kMostWindows;
                          HWY_DYNAMIC_DISPATCH(convolve_depthwise)(
                              planar, data, index / parts, {first, std::min(first + kMostWindows, width)},
                              reinterpret_cast<uint32_t*>(data.scratch) + worker * worker_pieces);
                        }
                      });
  };
  return {"depthwise", thread_count() * worker_pieces * sizeof(uint32_t), std::move(run)};
}

}  // namespace onnxrun::kernels
#endif
