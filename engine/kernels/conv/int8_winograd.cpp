// With the filters' transform doubled along each axis, F(2x2, 3x3) has whole coefficients. The transformed
// inputs and filters fit 16 bits, and the result is exactly four times the convolution.
#include <array>
#include <cstring>

#include "core/system/storage.h"
#include "kernels/conv/int8.h"
#include "kernels/matmul/int8_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/int8_winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/bytes-inl.h"

#ifndef ONNXRUN_KERNELS_INT8_WINOGRAD_ONCE
#define ONNXRUN_KERNELS_INT8_WINOGRAD_ONCE
namespace onnxrun::kernels {
namespace {

constexpr int64_t kPoints = 16;
constexpr int64_t kMostPatches = 30;

// A patch is 2x2 windows. Transformed, the inputs are [point][patch][channel] and the filters
// [panel][point][pair of channels][filter][2].
struct Winograd {
  int64_t inputs;
  int64_t outputs;
  WindowAxis y;
  WindowAxis x;
  int64_t down = ceil_div(y.windows, 2);
  int64_t across = ceil_div(x.windows, 2);
  int64_t depth = round_up(inputs, 2);
  int64_t patch_size = round_up(inputs, byte_panel_width());
  int64_t point_size =
      kMostPatches * patch_size + 32;  // so that the points fall in different sets of the cache
};

// A worker's memory.
struct Transformed {
  Range* patches;  // those that `inputs` holds
  int16_t* inputs;
  int32_t* products;  // of one panel: [patch][point][filter]
  uint8_t* padding;   // a pixel of zero points
};

}  // namespace
}  // namespace onnxrun::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE std::array<Halves, 4> mix_inputs(Halves a, Halves b, Halves c, Halves d) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, d)};
}

HWY_INLINE std::array<Words, 2> mix_products(Words a, Words b, Words c, Words d) {
  return {hn::Add(a, hn::Add(b, c)), hn::Sub(hn::Sub(b, c), d)};
}

HWY_FLATTEN void transform_inputs(const Winograd& conv, const ByteData& data, const Transformed& memory) {
  const Centring centre(data.quantization);
  const int64_t channels = conv.inputs;
  const int64_t point_size = conv.point_size;
  for (int64_t patch = memory.patches->begin; patch < memory.patches->end; ++patch) {
    const int64_t line = patch / conv.across;
    const int64_t top = conv.y.start(line % conv.down * 2);
    const int64_t left = conv.x.start(patch % conv.across * 2);
    const int64_t corner = ((line / conv.down * conv.y.image + top) * conv.x.image + left) * channels;
    const uint8_t* pixels[4][4];
    for (int64_t y = 0; y < 4; ++y) {
      const bool on_line = top + y >= 0 && top + y < conv.y.image;
#pragma GCC unroll 4
      for (int64_t x = 0; x < 4; ++x) {
        const bool on_image = on_line && left + x >= 0 && left + x < conv.x.image;
        pixels[y][x] = on_image ? data.input + (corner + (y * conv.x.image + x) * channels) : memory.padding;
      }
    }
    int16_t* target = memory.inputs + (patch - memory.patches->begin) * conv.patch_size;
    for (int64_t channel = 0; channel < channels; channel += kPanel) {
      // The last vector overlaps the one before.
      const int64_t at = std::min(channel, channels - kPanel);
      const auto load = [&](int y, int x)
                            HWY_ATTR { return centre(hn::LoadU(kPanelBytes, pixels[y][x] + at)); };
      std::array<Halves, 4> lines[4];
#pragma GCC unroll 4
      for (int y = 0; y < 4; ++y) lines[y] = mix_inputs(load(y, 0), load(y, 1), load(y, 2), load(y, 3));
#pragma GCC unroll 4
      for (int x = 0; x < 4; ++x) {
        const auto mixed = mix_inputs(lines[0][x], lines[1][x], lines[2][x], lines[3][x]);
#pragma GCC unroll 4
        for (int y = 0; y < 4; ++y) hn::StoreU(mixed[y], kHalves, target + (4 * y + x) * point_size + at);
      }
    }
  }
}

template <int kRows>
HWY_NOINLINE void multiply_patches(const int16_t* inputs, int64_t stride, const int16_t* filters,
                                   int64_t depth, int32_t* products) {
  Words sums[kRows][2];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) sums[r][0] = sums[r][1] = hn::Zero(kWords);
  const int16_t* end = inputs + depth;
  do {
    const Halves first = hn::LoadU(kHalves, filters);
    const Halves second = hn::LoadU(kHalves, filters + kPanel);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Halves pair = broadcast_word(kHalves, inputs + r * stride);
      sums[r][0] = add_pairs(sums[r][0], pair, first);
      sums[r][1] = add_pairs(sums[r][1], pair, second);
    }
    filters += 2 * kPanel;
    inputs += 2;
  } while (inputs < end);
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i)
    hn::StoreU(sums[i / 2][i % 2], kWords, products + i / 2 * kPoints * kPanel + i % 2 * kWordLanes);
}

void multiply_panel(const Winograd& conv, const Transformed& memory, const int16_t* filters) {
  const int64_t patches = memory.patches->size();
  const int64_t stride = conv.patch_size;
  const int64_t size = conv.depth * kPanel;
  for (int64_t point = 0; point < kPoints; ++point, filters += size) {
    const int16_t* inputs = memory.inputs + point * conv.point_size;
    int32_t* products = memory.products + point * kPanel;
    int64_t row = 0;
    for (; row + kTileRows <= patches; row += kTileRows)
      multiply_patches<kTileRows>(inputs + row * stride, stride, filters, conv.depth,
                                  products + row * kPoints * kPanel);
    for (; row + 2 <= patches; row += 2)
      multiply_patches<2>(inputs + row * stride, stride, filters, conv.depth,
                          products + row * kPoints * kPanel);
    if (row < patches)
      multiply_patches<1>(inputs + row * stride, stride, filters, conv.depth,
                          products + row * kPoints * kPanel);
  }
}

// Gives the upper and the lower line of windows of `count` patches.
HWY_FLATTEN void transform_products(const int32_t* products, int64_t count, int32_t* upper, int32_t* lower) {
  for (int64_t i = 0; i < 2 * count; ++i) {
    const int32_t* from = products + i / 2 * kPoints * kPanel + i % 2 * kWordLanes;
    const auto load = [&](int y, int x) HWY_ATTR { return hn::LoadU(kWords, from + (4 * y + x) * kPanel); };
    std::array<Words, 2> lines[4];
#pragma GCC unroll 4
    for (int y = 0; y < 4; ++y) lines[y] = mix_products(load(y, 0), load(y, 1), load(y, 2), load(y, 3));
#pragma GCC unroll 2
    for (int x = 0; x < 2; ++x) {
      const auto mixed = mix_products(lines[0][x], lines[1][x], lines[2][x], lines[3][x]);
      const int64_t at = (i / 2 * 2 + x) * kPanel + i % 2 * kWordLanes;
      hn::StoreU(hn::ShiftRight<2>(mixed[0]), kWords, upper + at);
      hn::StoreU(hn::ShiftRight<2>(mixed[1]), kWords, lower + at);
    }
  }
}

// The patches of a block that lie side by side, and the pixels of their two lines.
struct Strip {
  int64_t first;
  int64_t count;
  Range pixels[2];
};

void convolve_patches(const Winograd& conv, const ByteData& data, const Transformed& memory, Range filters) {
  Strip strips[kMostPatches];
  Strip* end = strips;
  for (int64_t patch = memory.patches->begin; patch < memory.patches->end; patch += end++->count) {
    const int64_t line = patch / conv.across;
    const int64_t y = line % conv.down * 2;
    const int64_t x = patch % conv.across * 2;
    const int64_t width = conv.x.windows;
    const int64_t count = std::min(conv.across - x / 2, memory.patches->end - patch);
    const int64_t pixel = (line / conv.down * conv.y.windows + y) * width + x;
    const Range upper{pixel, pixel + std::min(2 * count, width - x)};
    const Range lower = y + 1 < conv.y.windows ? Range{upper.begin + width, upper.end + width} : Range{};
    *end = {patch - memory.patches->begin, count, {upper, lower}};
  }

  HWY_ALIGN int32_t sums[2][2 * kMostPatches * kPanel];
  for (int64_t filter = filters.begin; filter < filters.end; filter += kPanel) {
    multiply_panel(conv, memory,
                   reinterpret_cast<const int16_t*>(data.weights->memory) + filter * kPoints * conv.depth);
    for (const Strip& strip : std::span(strips, end)) {
      transform_products(memory.products + strip.first * kPoints * kPanel, strip.count, sums[0], sums[1]);
      for (int line = 0; line < 2; ++line)
        store_sums(data.output,
                   {sums[line], strip.pixels[line], {filter, std::min(filter + kPanel, filters.end)}});
    }
  }
  for (const Strip& strip : std::span(strips, end)) {
    for (const Range& pixels : strip.pixels) finish_block(data.output, pixels, filters);
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(transform_inputs);
HWY_EXPORT(convolve_patches);

namespace {

std::array<int, 4> mix_taps(int a, int b, int c) { return {2 * a, a + b + c, a - b + c, 2 * c}; }

void transform_filters(const Winograd& conv, const ByteMatrix& filters, int16_t* packed) {
  const int64_t panel = byte_panel_width();
  const int64_t point_size = conv.depth * panel;
  parallel_ranges(ceil_div(conv.outputs, panel), kPoints * point_size, [&](int64_t begin, int64_t end) {
    std::fill(packed + begin * kPoints * point_size, packed + end * kPoints * point_size, 0);
    for (int64_t filter = begin * panel; filter < std::min(end * panel, conv.outputs); ++filter) {
      int16_t* column = packed + filter / panel * kPoints * point_size + filter % panel * 2;
      for (int64_t channel = 0; channel < conv.inputs; ++channel) {
        const auto tap = [&](int y, int x) { return filters.centred(filter, channel * 9 + y * 3 + x); };
        std::array<int, 4> lines[3];
        for (int y = 0; y < 3; ++y) lines[y] = mix_taps(tap(y, 0), tap(y, 1), tap(y, 2));
        int16_t* to = column + channel / 2 * 2 * panel + channel % 2;
        for (int x = 0; x < 4; ++x) {
          const auto mixed = mix_taps(lines[0][x], lines[1][x], lines[2][x]);
          for (int y = 0; y < 4; ++y) to[(4 * y + x) * point_size] = static_cast<int16_t>(mixed[y]);
        }
      }
    }
  });
}

}  // namespace

// It does not depend on the image, so that the filters are held in one form. They take 3.6 times their bytes,
// and the widest layers have too few pixels to make up for reading that.
bool byte_winograd_pays(const ByteConvolution& conv) {
  return general_byte_scheme().sums_in_16_bits() && conv.inputs * conv.outputs <= 256 * 256;
}

std::optional<BytePlan> plan_byte_winograd_conv(const ByteConvolution& whole) {
  constexpr int64_t kMostInputs = INT32_MAX / (4 * 9 * 255 * 255);
  const auto& axes = whole.window.axes;
  const auto fits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const int64_t panel = byte_panel_width();
  if (whole.groups != 1 || axes[0] != WindowAxis{} || !fits(axes[1]) || !fits(axes[2]) ||
      whole.inputs < panel || whole.inputs > kMostInputs)
    return std::nullopt;

  const Winograd conv{whole.inputs, whole.outputs, axes[1], axes[2]};
  const BlockGrid grid(whole.batch * conv.down * conv.across, kMostPatches, conv.outputs,
                       kPoints * conv.inputs, thread_count());
  const int64_t input_bytes = round_up(kPoints * conv.point_size * int64_t{sizeof(int16_t)}, kAlignment);
  const int64_t product_bytes = kMostPatches * kPoints * panel * int64_t{sizeof(int32_t)};
  const int64_t worker_bytes = kAlignment + input_bytes + product_bytes + round_up(conv.inputs, kAlignment);

  const auto pack = [=](const ByteMatrix& filters, bool, std::byte* memory) {
    transform_filters(conv, filters, reinterpret_cast<int16_t*>(memory));
    return ByteWeights{memory};
  };
  const auto run = [=, threads = thread_count()](const ByteData& data) {
    const auto memory_of = [&](int worker) {
      std::byte* start = data.scratch + worker * worker_bytes;
      return Transformed{reinterpret_cast<Range*>(start), reinterpret_cast<int16_t*>(start + kAlignment),
                         reinterpret_cast<int32_t*>(start + kAlignment + input_bytes),
                         reinterpret_cast<uint8_t*>(start + kAlignment + input_bytes + product_bytes)};
    };
    for (int worker = 0; worker < threads; ++worker) {
      *memory_of(worker).patches = {};
      std::memset(memory_of(worker).padding, data.quantization.zero, conv.inputs);
    }
    grid.for_each([&](Range patches, Range filters, int worker) {
      const Transformed memory = memory_of(worker);
      if (*memory.patches != patches) {
        *memory.patches = patches;
        HWY_DYNAMIC_DISPATCH(transform_inputs)(conv, data, memory);
      }
      HWY_DYNAMIC_DISPATCH(convolve_patches)(conv, data, memory, filters);
    });
  };
  const int64_t packed_bytes =
      round_up(conv.outputs, panel) * kPoints * conv.depth * int64_t{sizeof(int16_t)};
  return BytePlan{"int8_winograd", packed_bytes, worker_bytes * thread_count(), pack, run};
}

}  // namespace onnxrun::kernels
#endif
