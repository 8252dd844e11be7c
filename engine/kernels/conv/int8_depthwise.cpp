// A band of the image is widened a panel of channels at a time, each pixel beside the one that the next tap
// reads, so that one instruction multiplies two taps.
#include <cstring>
#include <numeric>

#include "core/system/storage.h"
#include "kernels/conv/int8.h"
#include "kernels/matmul/int8_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/int8_depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/bytes-inl.h"

#ifndef ONNXRUN_KERNELS_INT8_DEPTHWISE_ONCE
#define ONNXRUN_KERNELS_INT8_DEPTHWISE_ONCE
namespace onnxrun::kernels {
namespace {

struct Depthwise {
  int64_t frames;
  int64_t channels;
  WindowAxis y;
  WindowAxis x;
  int64_t pairs = ceil_div(x.kernel, 2);
  int64_t spacing = std::gcd(x.stride, 2 * x.dilation);  // of the pixels at which a pair can begin
  int64_t slots = ((x.windows - 1) * x.stride + 2 * (pairs - 1) * x.dilation) / spacing + 1;

  int64_t lines(int64_t rows) const { return (rows - 1) * y.stride + y.extent(); }
};

}  // namespace
}  // namespace onnxrun::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kSlot = 2 * kPanel;  // a pair for each channel
constexpr int64_t kTilePixels = 4;
constexpr int64_t kChunkPixels = 128;

// `source` is null for a line of padding. The image ends `readable` bytes after the start of its last pixel.
void widen_line(const Depthwise& conv, const uint8_t* source, int64_t readable, const Quantization& from,
                int16_t* target) {
  const int64_t width = source != nullptr ? conv.x.image : 0;
  const int64_t pixel = conv.channels;
  const int64_t dilation = conv.x.dilation;
  const int64_t spacing = conv.spacing;
  const PanelBytes padding = hn::Set(kPanelBytes, static_cast<uint8_t>(from.zero));
  const Centring centre(from);
  const auto load = [&](int64_t x) HWY_ATTR {
    return static_cast<uint64_t>(x) < static_cast<uint64_t>(width) ? load_panel(source + x * pixel, readable)
                                                                   : padding;
  };
  int64_t x = -conv.x.pad_begin;
  for (const int16_t* end = target + conv.slots * kSlot; target < end; target += kSlot, x += spacing) {
    const PanelBytes first = load(x);
    const PanelBytes second = load(x + dilation);
    hn::StoreU(centre(hn::InterleaveWholeLower(kPanelBytes, first, second)), kHalves, target);
    hn::StoreU(centre(hn::InterleaveWholeUpper(kPanelBytes, first, second)), kHalves, target + kPanel);
  }
}

// Convolves `count` windows, of which the first begins at `line` and is the `x`th of its row.
void sum_windows(const Depthwise& conv, const int16_t* line, int64_t x, int64_t count, const int16_t* weights,
                 int32_t* sums) {
  const int64_t line_size = conv.slots * kSlot;
  const int64_t window_step = conv.x.stride / conv.spacing * kSlot;
  const int64_t pair_step = 2 * conv.x.dilation / conv.spacing * kSlot;
  const int64_t tap_step = conv.y.dilation * line_size;
  const int64_t row_step = conv.y.stride * line_size;
  const int64_t width = conv.x.windows;
  const int64_t height = conv.y.kernel;
  const int64_t pairs = conv.pairs;
  for (; count > 0; count -= kTilePixels, sums += kTilePixels * kPanel) {
    const int16_t* windows[kTilePixels];
    Words totals[kTilePixels][2];
#pragma GCC unroll 4
    for (int i = 0; i < kTilePixels; ++i) {
      windows[i] = line + x * window_step;
      totals[i][0] = totals[i][1] = hn::Zero(kWords);
      if (i + 1 < count && ++x == width) {  // the last window fills the last tile
        x = 0;
        line += row_step;
      }
    }
    const int16_t* taps = weights;
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t pair = 0, at = y * tap_step; pair < pairs; ++pair, at += pair_step, taps += kSlot) {
        const Halves first = hn::LoadU(kHalves, taps);
        const Halves second = hn::LoadU(kHalves, taps + kPanel);
#pragma GCC unroll 4
        for (int i = 0; i < kTilePixels; ++i) {
          totals[i][0] = add_pairs(totals[i][0], first, hn::LoadU(kHalves, windows[i] + at));
          totals[i][1] = add_pairs(totals[i][1], second, hn::LoadU(kHalves, windows[i] + at + kPanel));
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kTilePixels; ++i) hn::StoreU(totals[i / 2][i % 2], kWords, sums + i * kWordLanes);
  }
}

HWY_FLATTEN void convolve_band(const Depthwise& conv, const ByteData& data, int64_t frame, Range rows,
                               Range channels, int16_t* band) {
  HWY_ALIGN int32_t sums[kChunkPixels * kPanel];
  const int64_t line_bytes = conv.x.image * conv.channels;
  const int64_t line_size = conv.slots * kSlot;
  const int64_t width = conv.x.windows;
  const int64_t first = (frame * conv.y.windows + rows.begin) * width;
  const int64_t count = rows.size() * width;
  for (int64_t channel = channels.begin; channel < channels.end; channel += kPanel) {
    for (int64_t line = 0; line < conv.lines(rows.size()); ++line) {
      const int64_t y = conv.y.start(rows.begin) + line;
      const int64_t at = (frame * conv.y.image + y) * line_bytes + channel;
      const int64_t after_last_pixel =
          conv.frames * conv.y.image * line_bytes - (at + line_bytes - conv.channels);
      widen_line(conv, y >= 0 && y < conv.y.image ? data.input + at : nullptr, after_last_pixel,
                 data.quantization, band + line * line_size);
    }
    const int16_t* weights =
        reinterpret_cast<const int16_t*>(data.weights->memory) + channel * conv.y.kernel * conv.pairs * 2;
    for (int64_t done = 0; done < count; done += kChunkPixels) {
      const int64_t size = std::min(kChunkPixels, count - done);
      sum_windows(conv, band + done / width * conv.y.stride * line_size, done % width, size, weights, sums);
      store_sums(
          data.output,
          {sums, {first + done, first + done + size}, {channel, std::min(channel + kPanel, channels.end)}});
    }
  }
  finish_block(data.output, {first, first + count}, channels);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(convolve_band);

std::optional<BytePlan> plan_byte_depthwise_conv(const ByteConvolution& whole) {
  constexpr int64_t kBandBytes = 24 << 10;
  const auto& axes = whole.window.axes;
  const auto is_compact = [](const WindowAxis& axis) {
    return (axis.windows - 1) * axis.stride + axis.extent() <= 4 * (axis.image + axis.kernel);
  };
  if (whole.inputs != 1 || whole.outputs != 1 || axes[0] != WindowAxis{} || whole.pixels() == 0 ||
      !std::ranges::all_of(axes, is_compact))
    return std::nullopt;

  const Depthwise conv{whole.batch, whole.groups, axes[1], axes[2]};
  const int64_t panel = byte_panel_width();
  const int64_t line_bytes = conv.slots * panel * 2 * int64_t{sizeof(int16_t)};
  // Bands share lines, which are widened for each.
  const int64_t most_rows = std::max(kBandBytes / line_bytes / conv.y.stride, 2 * (conv.y.extent() - 1) + 1);
  const BlockGrid grid(conv.frames * conv.y.windows, most_rows, conv.channels,
                       conv.x.windows * whole.taps() * 2, thread_count());
  const int64_t band_bytes =
      round_up(checked_mul(conv.lines(std::min(grid.block_rows(), conv.y.windows)), line_bytes), kAlignment);
  const int64_t each = conv.y.kernel * conv.pairs * 2;
  const int64_t packed_bytes = round_up(conv.channels, panel) * each * int64_t{sizeof(int16_t)};

  const auto pack = [=](const ByteMatrix& filters, bool, std::byte* memory) {
    std::memset(memory, 0, packed_bytes);
    for (int64_t channel = 0; channel < conv.channels; ++channel) {
      int16_t* to = reinterpret_cast<int16_t*>(memory) + channel / panel * panel * each + channel % panel * 2;
      for (int64_t y = 0; y < conv.y.kernel; ++y) {
        for (int64_t x = 0; x < conv.x.kernel; ++x) {
          to[(y * conv.pairs + x / 2) * 2 * panel + x % 2] =
              static_cast<int16_t>(filters.centred(channel, y * conv.x.kernel + x));
        }
      }
    }
    return ByteWeights{memory};
  };
  const auto run = [=](const ByteData& data) {
    grid.for_each([&](Range rows, Range channels, int worker) {
      const int64_t height = conv.y.windows;
      for (int64_t frame = rows.begin / height; frame * height < rows.end; ++frame) {
        const Range own{std::max<int64_t>(rows.begin - frame * height, 0),
                        std::min(rows.end - frame * height, height)};
        HWY_DYNAMIC_DISPATCH(convolve_band)
        (conv, data, frame, own, channels, reinterpret_cast<int16_t*>(data.scratch + worker * band_bytes));
      }
    });
  };
  return BytePlan{"int8_depthwise", packed_bytes, checked_mul(band_bytes, thread_count()), pack, run};
}

}  // namespace onnxrun::kernels
#endif
