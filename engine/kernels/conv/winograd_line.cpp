// Winograd's algorithm along one axis, for sound and text: eight pixels give 9 - k windows of k taps.
//
// The points are 0, 1, -1, 2, -2, 1/2, -1/2 and infinity. As in two dimensions, the weights are transformed
// at each call, and a tile with a NaN, an infinity or a far fainter window is summed directly.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/system/machine.h"
#include "kernels/conv/algorithms.h"
#include "kernels/conv/winograd_guard.h"
#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd_line.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/epilogue-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int kPixels = 8;

// a + factor * b
HWY_INLINE FloatVector plus(FloatVector a, float factor, FloatVector b) {
  return hn::MulAdd(hn::Set(FloatTag(), factor), b, a);
}

// Gives each pixel's energy too.
HWY_FLATTEN void transform_pixels(const float* const* pixels, int64_t channels, float* target, int64_t stride,
                                  float* energies) {
  FloatVector squares[kPixels];
  for_each_sum<1, kPixels>([&](int, int i) HWY_ATTR { squares[i] = hn::Zero(FloatTag()); });
  for_each_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
    FloatVector x[kPixels];
    for_each_sum<1, kPixels>([&](int, int i) HWY_ATTR {
      x[i] = part.load(pixels[i] + channel);
      squares[i] = hn::MulAdd(x[i], x[i], squares[i]);
    });
    const auto put = [&](int point, FloatVector value)
                         HWY_ATTR { WholeVector::store(value, target + point * stride + channel); };
    const auto put_pair = [&](int point, FloatVector even, FloatVector odd) HWY_ATTR {
      put(point, hn::Add(even, odd));
      put(point + 1, hn::Sub(even, odd));
    };
    put(0, plus(hn::Sub(x[6], x[0]), 5.25F, hn::Sub(x[2], x[4])));
    put_pair(1, plus(hn::Add(x[2], x[6]), -4.25F, x[4]), plus(hn::Add(x[1], x[5]), -4.25F, x[3]));
    const FloatVector middle = hn::Mul(x[3], hn::Set(FloatTag(), -2.5F));
    put_pair(3, plus(plus(x[6], 0.25F, x[2]), -1.25F, x[4]), plus(plus(middle, 0.5F, x[1]), 2, x[5]));
    put_pair(5, plus(plus(x[6], 4, x[2]), -5, x[4]), plus(plus(middle, 2, x[1]), 0.5F, x[5]));
    put(7, plus(hn::Sub(x[7], x[1]), 5.25F, hn::Sub(x[3], x[5])));
  });
  for_each_sum<1, kPixels>([&](int, int i) HWY_ATTR { energies[i] = hn::ReduceSum(FloatTag(), squares[i]); });
}

// Evaluates the filters' polynomials. Each tap has `count` floats, in whole vectors.
HWY_FLATTEN void transform_taps(const float* taps, int64_t size, int64_t count, float* target,
                                int64_t stride) {
  constexpr float kPoints[] = {1, -1, 2, -2, 0.5F, -0.5F};
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(FloatTag()))) {
    FloatVector tap = WholeVector::load(taps + (size - 1) * count + i);
    WholeVector::store(tap, target + (kPixels - 1) * stride + i);
    FloatVector values[std::size(kPoints)] = {tap, tap, tap, tap, tap, tap};
    for (int64_t index = size - 1; index-- > 0;) {
      tap = WholeVector::load(taps + index * count + i);
      for_each_sum<1, std::size(kPoints)>([&](int, int p)
                                              HWY_ATTR { values[p] = plus(tap, kPoints[p], values[p]); });
    }
    WholeVector::store(tap, target + i);
    for_each_sum<1, std::size(kPoints)>(
        [&](int, int p) HWY_ATTR { WholeVector::store(values[p], target + (p + 1) * stride + i); });
  }
}

// Writes the first `wanted` of a tile's `windows`.
HWY_FLATTEN void transform_products(const float* products, int64_t stride, int64_t channels, int64_t windows,
                                    int64_t wanted, const GemmOutput& given) {
  const GemmOutput output = given;  // which no store can change
  const SplitActivation activation(output.activation);
  for_each_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
    const auto get = [&](int point)
                         HWY_ATTR { return WholeVector::load(products + point * stride + channel); };
    const FloatVector pairs[2][3] = {
        {hn::Add(get(1), get(2)), hn::Add(get(3), get(4)), hn::Add(get(5), get(6))},
        {hn::Sub(get(1), get(2)), hn::Sub(get(3), get(4)), hn::Sub(get(5), get(6))}};
    const FloatVector bias = output.bias != nullptr ? part.load(output.bias + channel) : hn::Zero(FloatTag());
    for_each_sum<1, kPixels - 2>([&](int, int i) HWY_ATTR {
      if (i >= wanted) return;
      const auto power = static_cast<float>(1 << i);
      FloatVector sum = plus(plus(pairs[i % 2][0], power, pairs[i % 2][1]), 1 / power, pairs[i % 2][2]);
      if (i == 0) sum = hn::Add(sum, get(0));
      if (i == windows - 1) sum = hn::Add(sum, get(kPixels - 1));
      sum = hn::Add(sum, bias);
      const int64_t at = i * output.stride + channel;
      if (output.addend != nullptr) sum = hn::Add(sum, part.load(output.addend + at));
      part.store(clip(FloatTag(), sum, activation.low, activation.high), output.data + at);
    });
  });
  if (activation.has_rest()) activate_rows(activation.rest, output.data, wanted, output.stride, channels);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(transform_pixels);
HWY_EXPORT(transform_taps);
HWY_EXPORT(transform_products);

constexpr int64_t kPixels = 8;
constexpr int64_t kMostTiles = 16 * kTileRows;  // in a block

// The weights' transform leaves out its divisions, and the products make up for them.
constexpr std::array<float, kPixels> kDivisors = {-1, -4.5F, -4.5F, 90, 90, 1.40625F, 1.40625F, 1};

// The one axis that has windows, if the axes before it only count lines and those after it are 1.
std::optional<size_t> line_axis(const Convolution& conv) {
  const std::vector<WindowAxis>& axes = conv.window.axes;
  size_t axis = axes.size() - 1;
  while (axis > 0 && axes[axis] == WindowAxis()) --axis;
  const auto counts_lines = [](const WindowAxis& other) {
    return other == WindowAxis{other.image, other.image};
  };
  return std::ranges::all_of(std::span(axes).first(axis), counts_lines) ? std::optional(axis) : std::nullopt;
}

class LineConv {
 public:
  LineConv(const Convolution& conv, size_t axis)
      : x_(conv.window.axes[axis]),
        inputs_(conv.inputs),
        outputs_(conv.outputs),
        activation_(conv.activation),
        windows_(kPixels + 1 - x_.kernel),
        line_tiles_(winograd::tiles_along(x_, windows_)),
        tiles_(conv.batch * element_count(conv.window.windows_shape(), 0, static_cast<int64_t>(axis)) *
               line_tiles_),
        matrix_floats_(winograd::staggered(packed_floats(inputs_, outputs_))),
        row_floats_(round_up(std::max(inputs_, outputs_), kLineFloats)) {
    const auto fitting = static_cast<int64_t>(l2_cache_size() / 4 / sizeof(float)) / (kPixels * row_floats_);
    block_tiles_ = std::clamp(fitting / kTileRows * kTileRows, kMostTiles / 2, kMostTiles);
    plane_floats_ = winograd::staggered(block_tiles_ * row_floats_);
  }

  // In multiply-adds for each pair of channels, over those of the direct sums.
  double relative_cost() const {
    constexpr double kTransforms = 100;  // for a channel of a tile, in and out
    constexpr double kWeightTransform = 120;
    const double tile = kPixels + kTransforms / static_cast<double>(std::min(inputs_, outputs_));
    const int64_t lines = tiles_ / line_tiles_;
    return (static_cast<double>(tiles_) * tile + kWeightTransform) /
           static_cast<double>(lines * x_.windows * x_.kernel);
  }

  int64_t scratch_floats() const { return shared_floats() + thread_count() * worker_floats(); }

  void operator()(const ConvData<float>& data) const {
    auto* const scratch = reinterpret_cast<float*>(data.scratch);
    const PanelFormat format = panel_format();
    parallel_ranges(
        ceil_div(outputs_, format.width), inputs_ * format.width, [&](int64_t begin, int64_t end) {
          for (int64_t first = begin * format.width; first < end * format.width; first += format.width) {
            const int64_t width = std::min(format.width, round_up(outputs_ - first, format.lanes));
            HWY_DYNAMIC_DISPATCH(transform_taps)(data.weights + first * x_.kernel * inputs_, x_.kernel,
                                                 inputs_ * width, scratch + first * inputs_, matrix_floats_);
          }
        });
    std::fill_n(scratch + kPixels * matrix_floats_, inputs_, 0.0F);
    for_each_block({.rows = tiles_, .columns = 1, .depth = kPixels * matrix_floats_}, block_tiles_,
                   [&](const ProductBlock& block) {
                     convolve(data, block.rows, scratch,
                              scratch + shared_floats() + block.worker * worker_floats());
                   });
  }

 private:
  struct Tile {
    std::array<const float*, kPixels> pixels;
    int64_t first;  // window, through all lines
    int64_t windows;
    bool is_served;
  };

  // The matrices, and a pixel of zeros.
  int64_t shared_floats() const { return kPixels * matrix_floats_ + row_floats_; }
  int64_t worker_floats() const { return (kPixels + 1) * plane_floats_; }

  Tile tile_at(int64_t index, const float* input, const float* zeros) const {
    const int64_t line = index / line_tiles_;
    const int64_t window = winograd::first_window(x_, index % line_tiles_, windows_);
    Tile tile{.first = line * x_.windows + window, .windows = winograd::windows_from(x_, window, windows_)};
    for (int64_t i = 0, x = x_.start(window); i < kPixels; ++i, x += x_.dilation)
      tile.pixels[i] = x >= 0 && x < x_.image ? input + (line * x_.image + x) * inputs_ : zeros;
    return tile;
  }

  bool serves(const std::array<float, kPixels>& energies, int64_t windows) const {
    const float total = std::reduce(energies.begin(), energies.end());
    if (!std::isfinite(total)) return false;
    const float least = total / winograd::kMostEnergyRatio;
    // Long windows all hold the middle pixels, so a huge one shows only beside parts of them.
    const int64_t part = std::min(x_.kernel, kPixels / 2);
    for (const float* first = energies.data(); first < energies.data() + windows + x_.kernel - part;
         ++first) {
      if (std::none_of(first, first + part, [&](float energy) { return energy >= least; })) return false;
    }
    return true;
  }

  // Each point's products overwrite the inputs of the one before.
  void convolve(const ConvData<float>& data, Range range, const float* matrices, float* planes) const {
    std::array<Tile, kMostTiles> tiles;
    for (int64_t i = 0; i < range.size(); ++i) {
      tiles[i] = tile_at(range.begin + i, data.input, matrices + kPixels * matrix_floats_);
      std::array<float, kPixels> energies;
      HWY_DYNAMIC_DISPATCH(transform_pixels)(tiles[i].pixels.data(), inputs_,
                                             planes + plane_floats_ + i * row_floats_, plane_floats_,
                                             energies.data());
      tiles[i].is_served = serves(energies, tiles[i].windows);
    }
    for (int64_t point = 0; point < kPixels; ++point) {
      gemm(range.size(), planes + (point + 1) * plane_floats_, row_floats_,
           {matrices + point * matrix_floats_, inputs_, round_up(outputs_, panel_format().lanes)},
           {planes + point * plane_floats_, row_floats_, 1 / kDivisors[point]});
    }
    float* const patch = planes + kPixels * plane_floats_;
    for (int64_t i = 0; i < range.size(); ++i) {
      const Tile& tile = tiles[i];
      GemmOutput output =
          offset({data.output, outputs_, 1, data.bias, data.residual, activation_}, tile.first, 0);
      output.stride *= x_.dilation;
      if (tile.is_served) {
        HWY_DYNAMIC_DISPATCH(transform_products)(planes + i * row_floats_, plane_floats_, outputs_, windows_,
                                                 tile.windows, output);
        continue;
      }
      for (int64_t pixel = 0; pixel < kPixels; ++pixel)
        std::copy_n(tile.pixels[pixel], inputs_, patch + pixel * inputs_);
      gemm(tile.windows, patch, inputs_, {data.weights, x_.kernel * inputs_, outputs_}, output);
    }
  }

  WindowAxis x_;
  int64_t inputs_;
  int64_t outputs_;
  Activation activation_;
  int64_t windows_;  // of a tile
  int64_t line_tiles_;
  int64_t tiles_;
  int64_t matrix_floats_;
  int64_t row_floats_;
  int64_t block_tiles_;
  int64_t plane_floats_;
};

}  // namespace

bool winograd_pays_along_lines(const Convolution& conv) {
  constexpr int64_t kMostFilters = 512 * 512;  // whose transform takes 8 MiB
  constexpr double kMostCost = 0.85;
  const std::optional<size_t> axis = line_axis(conv);
  if (!axis || conv.groups != 1 || conv.flops() == 0 || conv.inputs * conv.outputs > kMostFilters)
    return false;
  const WindowAxis& x = conv.window.axes[*axis];
  return x.stride == 1 && x.kernel >= 3 && x.kernel < kPixels &&
         LineConv(conv, *axis).relative_cost() < kMostCost;
}

ConvPlan plan_winograd_line_conv(const Convolution& conv) {
  const LineConv line(conv, line_axis(conv).value_or(0));
  return {"winograd_line", line.scratch_floats() * sizeof(float), line};
}

}  // namespace onnxrun::kernels
#endif
