// RoiAlign and MaxRoiPool cut regions out of feature maps, each into a fixed grid of bins.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/detection/blend.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

struct Maps {
  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t regions;
  int64_t rows;  // of bins
  int64_t columns;

  int64_t plane() const { return height * width; }
  int64_t bins() const { return rows * columns; }

  template <class T, class Index>
  const T* frame(const T* input, Index index) const {
    if (!(index >= 0 && index < static_cast<Index>(batch))) {
      fail(Fault::Run, "a region has the batch index {}, but the batch has {} items", index, batch);
    }
    return input + static_cast<int64_t>(index) * channels * plane();
  }
};

// States the output.
Maps read_maps(OpContext& op, int64_t region_size, int64_t rows, int64_t columns) {
  const Shape& shape = op.shape(0);
  const Shape& regions = op.shape(1);
  require(shape.size() == 4, "the input must have 4 dimensions, but has the shape {}", shape);
  require(regions.size() == 2 && regions[1] == region_size, "the regions must be [count, {}], but are {}",
          region_size, regions);
  require(rows > 0 && columns > 0, "a region cannot be cut into {} by {} bins", rows, columns);
  op.output(op.common_dtype(0, 2), {regions[0], shape[1], rows, columns});
  return {shape[0], shape[1], shape[2], shape[3], regions[0], rows, columns};
}

struct AlignRules {
  bool takes_maximum;
  bool half_pixel;
  int64_t sampling_ratio;
  float scale;
};

// Evenly spaced samples in the bins along one axis of a region.
template <class T>
class Samples {
 public:
  struct Neighbours {
    std::array<int64_t, 2> pixels;
    std::array<T, 2> weights;
  };

  Samples(const AlignRules& rules, T begin, T end, int64_t bins, int64_t size) : size_(size) {
    constexpr T kMostSamples = 1 << 16;
    const T shift = rules.half_pixel ? 0.5 : 0;
    start_ = begin * rules.scale - shift;
    const T length = end * rules.scale - shift - start_;
    bin_ = (rules.half_pixel ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    const T wanted = rules.sampling_ratio > 0 ? static_cast<T>(rules.sampling_ratio) : std::ceil(bin_);
    if (!(wanted <= kMostSamples))
      fail(Fault::Run, "a region from {} to {} needs too many samples", begin, end);
    count_ = static_cast<int64_t>(std::max<T>(wanted, 0));
  }

  int64_t count() const { return count_; }

  // Nothing for a sample more than a pixel outside the map.
  std::optional<Neighbours> at(int64_t bin, int64_t sample) const {
    T x = start_ + static_cast<T>(bin) * bin_ +
          (static_cast<T>(sample) + T{0.5}) * bin_ / static_cast<T>(count_);
    if (size_ == 0 || !(x >= -1 && x <= static_cast<T>(size_))) return std::nullopt;
    x = std::max<T>(x, 0);
    const auto low = static_cast<int64_t>(x);
    if (low >= size_ - 1) return Neighbours{{size_ - 1, size_ - 1}, {1, 0}};
    const T fraction = x - static_cast<T>(low);
    return Neighbours{{low, low + 1}, {1 - fraction, fraction}};
  }

 private:
  int64_t size_;
  T start_;
  T bin_;
  int64_t count_;
};

// One bin of some channels. The standard takes the maximum over the weighted neighbours, not over their sums.
template <class T>
void align_bin(const Maps& maps, bool takes_maximum, const Samples<T>& down, const Samples<T>& across,
               int64_t bin, const T* planes, std::span<T> results) {
  const int64_t samples = down.count() * across.count();
  int64_t inside = 0;
  std::ranges::fill(results, takes_maximum ? -std::numeric_limits<T>::infinity() : 0);
  for (int64_t i = 0; i < down.count(); ++i) {
    const auto y = down.at(bin / maps.columns, i);
    if (y && across.count() > maps.width) check_deadline();
    for (int64_t j = 0; y && j < across.count(); ++j) {
      const auto x = across.at(bin % maps.columns, j);
      if (!x) continue;
      ++inside;
      for (size_t channel = 0; channel < results.size(); ++channel) {
        const T* plane = planes + channel * maps.plane();
        const auto term = [&](int row, int column) {
          return y->weights[row] * x->weights[column] *
                 plane[y->pixels[row] * maps.width + x->pixels[column]];
        };
        T& result = results[channel];
        result = takes_maximum ? std::max({result, term(0, 0), term(0, 1), term(1, 0), term(1, 1)})
                               : result + (term(0, 0) + term(0, 1) + term(1, 0) + term(1, 1));
      }
    }
  }
  for (T& result : results) {
    if (!takes_maximum) result /= static_cast<T>(std::max<int64_t>(samples, 1));
    if (takes_maximum && (inside == 0 || inside < samples)) result = std::max<T>(result, 0);
  }
}

// Averages for many regions of one frame. Some of its channels are first interleaved, so that vectors run
// along them.
class InterleavedAligner {
 public:
  static constexpr int64_t kChannels = kernels::kBlendedChannels;

  static bool pays(const Maps& maps, const AlignRules& rules) {
    constexpr int64_t kMostFrames = 64;  // each of which looks through all the regions
    return !rules.takes_maximum && maps.batch <= kMostFrames &&
           16 * maps.regions * maps.bins() > maps.batch * maps.plane();
  }
  static int64_t scratch_floats(const Maps& maps) { return (maps.plane() + maps.bins()) * kChannels; }

  InterleavedAligner(const Maps& maps, const float* planes, int64_t channels, float* scratch)
      : maps_(maps),
        to_planes_({channels, maps.bins()}, {1, kChannels}, {maps.bins(), 1}, sizeof(float)),
        pixels_(scratch),
        sums_(scratch + maps.plane() * kChannels) {
    if (channels < kChannels) std::fill_n(pixels_, maps.plane() * kChannels, 0.0F);
    kernels::StridedCopy({maps.plane(), channels}, {1, maps.plane()}, {kChannels, 1}, sizeof(float))(planes,
                                                                                                     pixels_);
  }

  void align(const Samples<float>& down, const Samples<float>& across, float* output) {
    list_taps(down, maps_.rows, maps_.width * kChannels, rows_);
    list_taps(across, maps_.columns, kChannels, columns_);
    const auto samples = static_cast<float>(std::max<int64_t>(down.count() * across.count(), 1));
    kernels::blend_bins(pixels_, rows_, columns_, 1 / samples, sums_);
    to_planes_(sums_, output);
  }

 private:
  // The samples of a bin form a grid, so each axis has its own weights. Samples on the same pixel add theirs.
  static void list_taps(const Samples<float>& samples, int64_t bins, int64_t step, kernels::BinTaps& taps) {
    taps.all.clear();
    taps.starts.assign(1, 0);
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int64_t sample = 0; sample < samples.count(); ++sample) {
        const auto around = samples.at(bin, sample);
        for (size_t side = 0; around && side < 2; ++side) {
          const int64_t offset = around->pixels[side] * step;
          const auto recent =
              std::span(taps.all).last(std::min<size_t>(2, taps.all.size() - taps.starts.back()));
          const auto same = std::ranges::find(recent, offset, &kernels::BinTaps::Tap::offset);
          if (same != recent.end()) {
            same->weight += around->weights[side];
          } else {
            taps.all.push_back({offset, around->weights[side]});
          }
        }
      }
      taps.starts.push_back(taps.all.size());
    }
  }

  const Maps& maps_;
  kernels::StridedCopy to_planes_;
  float* pixels_;
  float* sums_;
  kernels::BinTaps rows_;
  kernels::BinTaps columns_;
};

void align_interleaved(const Maps& maps, const AlignRules& rules, const Buffers& io) {
  constexpr int64_t kChannels = InterleavedAligner::kChannels;
  const std::span frames(io.in<int64_t>(2), maps.regions);
  for (const int64_t frame : frames) maps.frame(io.in<float>(0), frame);
  parallel_for(maps.batch * ceil_div(maps.channels, kChannels), [&](int64_t task, int worker) {
    const int64_t frame = task % maps.batch;
    const int64_t first = task / maps.batch * kChannels;
    InterleavedAligner aligner(
        maps, maps.frame(io.in<float>(0), frame) + first * maps.plane(),
        std::min(kChannels, maps.channels - first),
        reinterpret_cast<float*>(io.scratch) + worker * InterleavedAligner::scratch_floats(maps));
    for (int64_t region = 0; region < maps.regions; ++region) {
      if (frames[region] != frame) continue;
      check_deadline();
      const float* box = io.in<float>(1) + 4 * region;
      aligner.align({rules, box[1], box[3], maps.rows, maps.height},
                    {rules, box[0], box[2], maps.columns, maps.width},
                    io.out<float>() + (region * maps.channels + first) * maps.bins());
    }
  });
}

void roi_align(OpContext& op) {
  constexpr std::string_view kTransform = "coordinate_transformation_mode";
  const bool shifts = op.choice(kTransform, {"half_pixel", "output_half_pixel"}) == 0;
  const AlignRules rules{op.choice("mode", {"avg", "max"}) == 1,
                         shifts && (op.opset() >= 16 || op.has_attribute(kTransform)),
                         op.attribute<int64_t>("sampling_ratio", 0), op.attribute("spatial_scale", 1.0F)};
  const Maps maps =
      read_maps(op, 4, op.attribute<int64_t>("output_height", 1), op.attribute<int64_t>("output_width", 1));
  require(op.type(2) == TensorType{DataType::Int64, {maps.regions}},
          "batch_indices must be int64[{}], but is {}", maps.regions, op.type(2));
  if (!Floats::has(op.dtype(0))) refuse_type(op.dtype(0));
  if (op.shapes_only()) return;
  if (op.dtype(0) == DataType::Float32 && InterleavedAligner::pays(maps, rules)) {
    op.scratch(checked_mul(InterleavedAligner::scratch_floats(maps), thread_count() * sizeof(float)));
    return op.run("roi_align_interleaved", [=](const Buffers& io) { align_interleaved(maps, rules, io); });
  }
  op.run<Floats>(op.dtype(0), "roi_align", [=]<class T>(const Buffers& io) {
    constexpr int64_t kChannels = 32;
    parallel_for(maps.regions * ceil_div(maps.channels, kChannels), [&](int64_t task, int) {
      const int64_t region = task % maps.regions;
      const int64_t first = task / maps.regions * kChannels;
      const T* box = io.in<T>(1) + 4 * region;
      const Samples<T> across(rules, box[0], box[2], maps.columns, maps.width);
      const Samples<T> down(rules, box[1], box[3], maps.rows, maps.height);
      const T* planes = maps.frame(io.in<T>(0), io.in<int64_t>(2)[region]) + first * maps.plane();
      T* output = io.out<T>() + (region * maps.channels + first) * maps.bins();
      std::array<T, kChannels> storage;
      const std::span<T> results(storage.data(), std::min(kChannels, maps.channels - first));
      for (int64_t bin = 0; bin < maps.bins(); ++bin) {
        align_bin(maps, rules.takes_maximum, down, across, bin, planes, results);
        for (size_t channel = 0; channel < results.size(); ++channel)
          output[channel * maps.bins() + bin] = results[channel];
      }
    });
  });
}

// The pixels of one bin of a region whose ends are both included.
template <class T>
Range bin_pixels(T begin, T end, float scale, int64_t bin, int64_t bins, int64_t size) {
  const T start = std::round(begin * scale);
  const T step = std::max<T>(std::round(end * scale) - start + 1, 1) / static_cast<T>(bins);
  const auto on_map = [&](T x) {
    return x > 0 ? static_cast<int64_t>(std::min<double>(x, static_cast<double>(size))) : 0;
  };
  return {on_map(start + std::floor(static_cast<T>(bin) * step)),
          on_map(start + std::ceil(static_cast<T>(bin + 1) * step))};
}

void max_roi_pool(OpContext& op) {
  const float scale = op.attribute("spatial_scale", 1.0F);
  const Ints& bins = op.attribute<Ints>("pooled_shape");
  require(bins.size() == 2, "pooled_shape is {}, but must have 2 values", bins);
  const Maps maps = read_maps(op, 5, bins[0], bins[1]);
  op.run<Floats>(op.dtype(0), "roi_pool", [=]<class T>(const Buffers& io) {
    parallel_for(maps.regions * maps.bins(), [&](int64_t task, int) {
      const int64_t region = task / maps.bins();
      const int64_t bin = task % maps.bins();
      const T* box = io.in<T>(1) + 5 * region;
      const Range columns = bin_pixels(box[1], box[3], scale, bin % maps.columns, maps.columns, maps.width);
      const Range rows = bin_pixels(box[2], box[4], scale, bin / maps.columns, maps.rows, maps.height);
      const T* plane = maps.frame(io.in<T>(0), static_cast<double>(box[0]));
      for (int64_t channel = 0; channel < maps.channels; ++channel, plane += maps.plane()) {
        T highest = rows.size() > 0 && columns.size() > 0 ? -std::numeric_limits<T>::infinity() : 0;
        for (int64_t y = rows.begin; y < rows.end; ++y) {
          for (int64_t x = columns.begin; x < columns.end; ++x)
            highest = std::max(highest, plane[y * maps.width + x]);
        }
        io.out<T>()[(region * maps.channels + channel) * maps.bins() + bin] = highest;
      }
    });
  });
}

const OperatorRows kRows{
    {"RoiAlign", 10, 3, roi_align, WidensHalves},
    {"MaxRoiPool", 1, 2, max_roi_pool, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
