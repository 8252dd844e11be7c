#include "kernels/pool/int8.h"

#include "core/system/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/int8.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

// The taps of one window that lie on the image.
struct Taps {
  int64_t first;  // these in bytes
  int64_t steps[3];
  int64_t counts[3];

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for (int64_t z = 0; z < counts[0]; ++z) {
      for (int64_t y = 0; y < counts[1]; ++y) {
        const int64_t line = first + z * steps[0] + y * steps[1];
        for (int64_t x = 0; x < counts[2]; ++x) visit(line + x * steps[2]);
      }
    }
  }
};

// One line of windows, in some of the channels.
HWY_FLATTEN void pool_line(const Pool& pool, int64_t line, Range channels, const uint8_t* input,
                           const Quantization& from, uint8_t* output, const Quantization& to) {
  const std::vector<WindowAxis>& axes = pool.geometry.axes;
  const int64_t strides[3] = {axes[1].image * axes[2].image * pool.pixel, axes[2].image * pool.pixel,
                              pool.pixel};
  const bool averages = pool.kind != Pool::Kind::Max;
  const auto enter = [&](Taps& taps, int64_t& divisor, int index, int64_t window) {
    const WindowAxis& axis = axes[index];
    const bool whole = axis.start(window) >= 0 && axis.start(window) + axis.extent() <= axis.image;
    const Range on_image = whole ? Range{0, axis.kernel} : axis.taps(window);
    taps.first += (axis.start(window) + on_image.begin * axis.dilation) * strides[index];
    taps.steps[index] = axis.dilation * strides[index];
    taps.counts[index] = on_image.size();
    if (averages) divisor *= whole ? axis.kernel : pool.divisor(axis, window);
  };
  Taps outer{line / axes[1].windows / axes[0].windows * axes[0].image * strides[0]};
  int64_t outer_divisor = 1;
  enter(outer, outer_divisor, 0, line / axes[1].windows % axes[0].windows);
  enter(outer, outer_divisor, 1, line % axes[1].windows);

  const Centring centre(from);
  const Rounding round(to, to.limits());
  const PanelBytes flip = hn::Set(kPanelBytes, from.flip());
  for (int64_t x = 0; x < axes[2].windows; ++x) {
    Taps taps = outer;
    int64_t divisor = outer_divisor;
    enter(taps, divisor, 2, x);
    uint8_t* target = output + (line * axes[2].windows + x) * pool.pixel;
    for (int64_t channel = channels.begin; channel < channels.end; channel += kPanel) {
      const int64_t width = channels.end - channel;
      if (!averages) {
        PanelBytes most = hn::Zero(kPanelBytes);
        taps.for_each([&](int64_t at) HWY_ATTR {
          most = hn::Max(most, hn::Xor(load_panel(input + at + channel, width), flip));
        });
        store_panel(hn::Xor(most, flip), target + channel, width);
        continue;
      }
      Words first = hn::Zero(kWords);
      Words second = first;
      taps.for_each([&](int64_t at) HWY_ATTR {
        const Halves values = centre(load_panel(input + at + channel, width));
        first = hn::Add(first, hn::PromoteLowerTo(kWords, values));
        second = hn::Add(second, hn::PromoteUpperTo(kWords, values));
      });
      const auto steps = [&](Words sums) HWY_ATTR {
        const FloatVector total =
            hn::Mul(hn::ConvertTo(kFloats, sums), hn::Set(kFloats, from.scale / to.scale));
        return hn::Div(total, hn::Set(kFloats, static_cast<float>(divisor)));
      };
      store_panel(round(steps(first), steps(second)), target + channel, width);
    }
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(pool_line);

void pool_bytes(const Pool& pool, const uint8_t* input, const Quantization& from, uint8_t* output,
                const Quantization& to) {
  constexpr int64_t kBytesPerUnitOfCost = 8;
  const std::vector<WindowAxis>& axes = pool.geometry.axes;
  const int64_t lines = pool.planes * axes[0].windows * axes[1].windows;
  // A global pool has one line to a frame, and so is shared out by channels.
  const int64_t width = lines >= int64_t{4} * thread_count() ? pool.pixel : 32;
  if (width == 0) return;
  const int64_t parts = ceil_div(pool.pixel, width);
  int64_t cost = axes[2].windows * width;
  for (const WindowAxis& axis : axes) cost *= std::min(axis.kernel, axis.image);
  parallel_ranges(lines * parts, cost / kBytesPerUnitOfCost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t channel = index % parts * width;
      HWY_DYNAMIC_DISPATCH(pool_line)
      (pool, index / parts, {channel, std::min(channel + width, pool.pixel)}, input, from, output, to);
    }
  });
}

}  // namespace onnxrun::kernels
#endif
