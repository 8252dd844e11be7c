// Channels-last depthwise convolution: the lanes of a vector are channels.
//
// A strip is a few windows of a line whose taps fall on the same columns. Each input vector is loaded once
// and meets every weight that it is under. Where a group has a few channels, each of them is spread over its
// group's lanes in turn.
#include "kernels/conv/depthwise.h"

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

constexpr int64_t kLanes = hn::MaxLanes(FloatTag());

// Steps and offsets count floats.
struct Strip {
  const float* input;
  int64_t input_size;    // after which its rows start again
  int64_t first_row;     // of those that are on the image
  int64_t left;          // the first window's first tap in a row, perhaps in the padding
  const float* weights;  // of that row
  const float* bias;
  const float* residual;
  float* output;
  int64_t channels;
  int64_t group;  // channels
  int64_t windows;
  int64_t rows;  // of taps that are on the image
  int64_t row_step;
  int64_t column_step;
  int64_t output_step;
  int64_t lane_weights;
  float low;
  float high;

  // A row of taps is taken in pieces, and each piece has a bit for every column that is on the image and
  // needed.
  std::span<const uint32_t> pieces;
  int64_t piece_step;
};

// kTaps is the size of a piece, and kStride the distance between windows in columns.
template <int kTaps, int kStride, bool kGrouped, class Part>
HWY_INLINE void convolve_vector(const Strip& strip, int64_t channel, Part part) {
  constexpr int kColumns = (kWindows - 1) * kStride + kTaps;
  const FloatTag d;
  const int64_t group = kGrouped ? strip.group : 1;
  FloatVector sums[kWindows];
  const FloatVector bias = strip.bias != nullptr ? part.load(strip.bias + channel) : hn::Zero(d);
  for_each_sum<1, kWindows>([&](int, int i) HWY_ATTR { sums[i] = bias; });

  const float* weights = strip.weights + channel * strip.lane_weights;
  FloatVector taps[kTaps];
  const auto load_taps = [&](int64_t member) HWY_ATTR {
    for_each_sum<1, kTaps>(
        [&](int, int tap) HWY_ATTR { taps[tap] = hn::LoadU(d, weights + (tap * group + member) * kLanes); });
  };
  const auto add_column = [&](int column, FloatVector value) HWY_ATTR {
    for_each_sum<1, kWindows>([&](int, int i) HWY_ATTR {
      const int tap = column - i * kStride;
      if (tap >= 0 && tap < kTaps) sums[i] = hn::MulAdd(value, taps[tap], sums[i]);
    });
  };
  const auto add_piece = [&](int64_t at, uint32_t columns) HWY_ATTR {
    if constexpr (kGrouped) {
      FloatVector values[kColumns];
      for_each_sum<1, kColumns>([&](int, int column) HWY_ATTR {
        const bool is_needed = (columns >> column & 1) != 0;
        values[column] = is_needed ? part.load(strip.input + (at + column * strip.column_step)) : hn::Zero(d);
      });
      const hn::RebindToSigned<FloatTag> lanes;
      auto members = hn::And(hn::Iota(lanes, 0), hn::Set(lanes, -group));
      for (int64_t member = 0; member < group; ++member, members = hn::Add(members, hn::Set(lanes, 1))) {
        load_taps(member);
        for_each_sum<1, kColumns>([&](int, int column) HWY_ATTR {
          add_column(column, hn::TableLookupLanes(values[column], hn::IndicesFromVec(d, members)));
        });
      }
    } else {
      load_taps(0);
#pragma GCC unroll 19
      for (int column = 0; column < kColumns; ++column, at += strip.column_step) {
        if (HWY_LIKELY((columns >> column & 1) != 0)) add_column(column, part.load(strip.input + at));
      }
    }
    weights += kTaps * group * kLanes;
  };
  for (int64_t count = strip.rows, row = strip.first_row; count > 0; --count, row += strip.row_step) {
    if (row >= strip.input_size) row -= strip.input_size;
    const int64_t at = row + strip.left + channel;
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

// The copy tells the compiler that no store changes the strip.
template <int kTaps, int kStride, bool kGrouped = false>
HWY_FLATTEN void convolve_strip(const Strip& given) {
  const Strip strip = given;
  for_each_vector(strip.channels, [&](int64_t channel, auto part) HWY_ATTR {
    convolve_vector<kTaps, kStride, kGrouped>(strip, channel, part);
  });
}

// How the windows of a line are cut into strips.
struct StripForm {
  void (*convolve)(const Strip&);
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t spacing = 1;  // of a strip's windows
  int64_t column_pixels;

  StripForm(const WindowAxis& x, bool grouped)
      : convolve(grouped ? convolve_strip<1, 1, true> : convolve_strip<1, 1>), column_pixels(x.stride) {
    const bool slides = x.stride == 1 || (x.stride == 2 && x.dilation == 1);
    const bool is_compiled = x.kernel == 3 || (!grouped && (x.kernel == 5 || x.kernel == 7));
    if (!slides || !is_compiled || x.dilation > x.windows) return;
    constexpr std::array kKernels{
        convolve_strip<3, 1, true>, convolve_strip<3, 2, true>, convolve_strip<3, 1>, convolve_strip<3, 2>,
        convolve_strip<5, 1>,       convolve_strip<5, 2>,       convolve_strip<7, 1>, convolve_strip<7, 2>};
    convolve = kKernels[(grouped ? 0 : x.kernel - 1) + x.stride - 1];
    taps = x.kernel;
    stride = x.stride;
    spacing = column_pixels = x.dilation;
  }
};

// `strip` knows the rows. `line` is the offset of the line's first result.
HWY_INLINE void convolve_windows(const WindowAxis& x, const StripForm& form, const ConvData<float>& frame,
                                 int64_t line, Range windows, Strip& strip) {
  auto* const pieces = reinterpret_cast<uint32_t*>(frame.scratch);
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
      const int64_t at = line + window * strip.channels;
      strip.left = x.start(window) * strip.channels;
      strip.residual = frame.residual != nullptr ? frame.residual + at : nullptr;
      strip.output = frame.output + at;
      form.convolve(strip);
    }
  }
}

// It goes down a few lines before it goes on along them, so that the rows that they share are in the L1
// cache.
void convolve_block(const Convolution& conv, const ConvData<float>& frame, const DepthwiseBlock& block) {
  constexpr int64_t kLines = 8;
  constexpr int64_t kSegmentFloats = 2048;  // of a row
  const WindowAxis& y = conv.window.axes[0];
  const WindowAxis& x = conv.window.axes[1];
  const int64_t channels = conv.groups * conv.inputs;
  const int64_t row_floats = x.image * channels;
  const StripForm form(x, conv.inputs > 1);
  const SplitActivation activation(conv.activation);
  const int64_t unit = kWindows * form.spacing;
  const int64_t segment = unit * std::max<int64_t>(kSegmentFloats / (unit * x.stride * channels), 1);

  Strip strip{
      .input = frame.input,
      .input_size = block.kept_rows * row_floats,
      .bias = frame.bias,
      .channels = channels,
      .group = conv.inputs,
      .row_step = y.dilation * row_floats,
      .column_step = form.column_pixels * channels,
      .output_step = form.spacing * channels,
      .lane_weights = y.kernel * x.kernel * conv.inputs,
      .low = activation.low,
      .high = activation.high,
      .pieces = {reinterpret_cast<uint32_t*>(frame.scratch), static_cast<size_t>(x.kernel / form.taps)},
      .piece_step = x.dilation * channels};
  for (int64_t top = block.lines.begin; top < block.lines.end; top += kLines) {
    const int64_t lines = std::min(kLines, block.lines.end - top);
    std::array<Range, kLines> taps;
    std::array<int64_t, kLines> first_rows;
    for (int64_t i = 0; i < lines; ++i) {
      taps[i] = y.taps(top + i);
      first_rows[i] = (y.start(top + i) + taps[i].begin * y.dilation) % block.kept_rows * row_floats;
    }
    for (int64_t first = block.windows.begin; first < block.windows.end; first += segment) {
      const Range windows{first, std::min(first + segment, block.windows.end)};
      for (int64_t i = 0; i < lines; ++i) {
        const int64_t line = (top + i) * x.windows * channels;
        strip.first_row = first_rows[i];
        strip.rows = taps[i].size();
        strip.weights = frame.weights + taps[i].begin * x.kernel * conv.inputs * kLanes;
        convolve_windows(x, form, frame, line, windows, strip);
        if (activation.has_rest())
          activate_rows(activation.rest, frame.output + line + first * channels, 1, 0,
                        windows.size() * channels);
      }
    }
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(convolve_block);

size_t depthwise_scratch_bytes(const Convolution& conv) {
  return round_up(conv.window.axes[1].kernel * sizeof(uint32_t), kAlignment);
}

void convolve_depthwise(const Convolution& conv, const ConvData<float>& frame, const DepthwiseBlock& block) {
  HWY_DYNAMIC_DISPATCH(convolve_block)(conv, frame, block);
}

bool is_depthwise(const Convolution& conv) {
  if (conv.inputs != conv.outputs || conv.window.rank() > 2) return false;
  const int64_t lanes = panel_format().lanes;
  return conv.inputs == 1 ||
         (conv.groups > 1 && conv.inputs > 0 && conv.inputs < lanes && lanes % conv.inputs == 0);
}

int64_t packed_depthwise_floats(const Convolution& conv) {
  return round_up(conv.groups * conv.outputs, panel_format().lanes) * conv.taps() * conv.inputs;
}

void pack_depthwise_weights(const Convolution& conv, const void* weights, float* packed) {
  const UnalignedFloat* source = static_cast<const UnalignedFloat*>(weights);
  const int64_t taps = conv.taps();
  const int64_t lanes = panel_format().lanes;
  std::fill_n(packed, packed_depthwise_floats(conv), 0.0F);
  for (int64_t channel = 0; channel < conv.groups * conv.outputs; ++channel) {
    float* const lane = packed + channel / lanes * lanes * taps * conv.inputs + channel % lanes;
    for (int64_t input = 0; input < conv.inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) lane[(tap * conv.inputs + input) * lanes] = *source++;
    }
  }
}

ConvPlan plan_depthwise_conv(const Convolution& conv) {
  Convolution planar = conv;
  // A column is better taken as a line.
  if (conv.window.rank() == 2 && conv.window.axes[1] == WindowAxis()) planar.window.axes.pop_back();
  planar.window = planar.window.with_rank(2);
  const WindowAxis y = planar.window.axes[0];
  const WindowAxis x = planar.window.axes[1];
  const int64_t channels = conv.groups * conv.inputs;
  // Sound has one long line, which the threads must share.
  constexpr int64_t kMostWindows = 112;
  const int64_t part =
      conv.batch * y.windows >= 8 * thread_count() ? x.windows : std::min(x.windows, kMostWindows);
  const int64_t parts = ceil_div(x.windows, std::max<int64_t>(part, 1));
  const int64_t least = ceil_div(kLeastTaskWork / 2, part * channels * conv.taps() * conv.inputs + 1);
  const size_t worker_bytes = depthwise_scratch_bytes(planar);

  auto run = [=](const ConvData<float>& data) {
    parallel_tapering(conv.batch * parts * y.windows, least, [&](Range units, int worker) {
      while (units.size() > 0) {
        const int64_t line = units.begin % y.windows;
        const int64_t lines = std::min(units.size(), y.windows - line);
        const int64_t first = units.begin / y.windows % parts * part;
        const int64_t frame = units.begin / y.windows / parts;
        const int64_t results = frame * y.windows * x.windows * channels;
        convolve_depthwise(planar,
                           {data.input + frame * y.image * x.image * channels, data.weights, data.bias,
                            data.residual != nullptr ? data.residual + results : nullptr,
                            data.output + results, data.scratch + worker * worker_bytes},
                           {{line, line + lines},
                            {first, std::min(first + part, x.windows)},
                            std::max<int64_t>(y.image, 1)});
        units.begin += lines;
      }
    });
  };
  return {conv.inputs == 1 ? "depthwise" : "narrow_groups", thread_count() * worker_bytes, std::move(run)};
}

}  // namespace onnxrun::kernels
#endif
