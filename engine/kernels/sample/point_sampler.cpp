#include "kernels/sample/point_sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/limits.h"
#include "kernels/copy/item_size.h"
#include "kernels/sample/cubic.h"

namespace onnxrun::kernels {
namespace {

using Filter = PointSampler::Filter;
using Padding = PointSampler::Padding;

constexpr int64_t kMostPoints = 256;  // whose taps are worked out at a time, for all channels to share

struct Tap {
  int64_t offset;
  double weight;
};

int64_t filter_width(Filter filter) {
  return filter == Filter::Nearest ? 1 : filter == Filter::Linear ? 2 : 4;
}

// The pixel that stands at `position`, or -1 for a zero.
int64_t pixel_at(int64_t position, int64_t size, Padding padding) {
  if (position >= 0 && position < size) return position;
  if (padding == Padding::Zeros || size == 0) return -1;
  if (padding == Padding::Border || size == 1) return position < 0 ? 0 : size - 1;
  const bool at_edge = padding == Padding::MirrorAtEdge;
  const int64_t period = 2 * (at_edge ? size : size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - (at_edge ? 1 : 0);
}

// Returns how many taps it wrote.
int64_t find_taps(const PointSampler& sampler, const double* coordinates, Tap* taps) {
  constexpr double kFar = 0x1p52;
  constexpr double kCubicSlope = -0.75;
  const int64_t width = filter_width(sampler.filter);
  taps[0] = {0, 1};
  int64_t count = 1;
  for (size_t axis = 0; axis < sampler.image.size(); ++axis) {
    const int64_t size = sampler.image[axis];
    const double x = coordinates[axis] > -kFar ? std::min(coordinates[axis], kFar) : -kFar;
    const double first = width == 1 ? std::nearbyint(x) : std::floor(x) - (width == 4 ? 1 : 0);
    std::array<Tap, 4> own;
    int64_t own_count = 0;
    for (int64_t step = 0; step < width; ++step) {
      const int64_t pixel = pixel_at(static_cast<int64_t>(first) + step, size, sampler.padding);
      const double distance = std::abs(first + static_cast<double>(step) - x);
      const double weight = width == 1 ? 1 : width == 2 ? 1 - distance : cubic_weight(distance, kCubicSlope);
      if (pixel >= 0) own[own_count++] = {pixel, weight};
    }
    for (int64_t index = count; index-- > 0;) {
      const Tap outer = taps[index];
      for (int64_t step = 0; step < own_count; ++step) {
        taps[index * own_count + step] = {outer.offset * size + own[step].offset,
                                          outer.weight * own[step].weight};
      }
    }
    count *= own_count;
  }
  return count;
}

// Point i has the taps from ends[i - 1] to ends[i].
template <class T>
void blend(const Tap* taps, std::span<const int64_t> ends, const T* plane, T* output) {
  int64_t tap = 0;
  for (const int64_t end : ends) {
    double sum = 0;
    for (; tap < end; ++tap) sum += taps[tap].weight * plane[taps[tap].offset];
    *output++ = static_cast<T>(sum);
  }
}

void pick(const Tap* taps, std::span<const int64_t> ends, const std::byte* plane, std::byte* output,
          int64_t element_size) {
  with_item_size(element_size, [&](auto size) {
    int64_t tap = 0;
    for (const int64_t end : ends) {
      tap < end ? std::memcpy(output, plane + taps[tap++].offset * size, size) : std::memset(output, 0, size);
      output += size;
    }
  });
}

}  // namespace

int64_t PointSampler::taps() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < image.size() && count <= kMostTaps; ++axis) count *= filter_width(filter);
  return count;
}

void PointSampler::run(const std::byte* input, std::byte* output,
                       Callback<int64_t, int64_t, double*> locate) const {
  const int64_t element_size = size_of(dtype);
  const int64_t plane_bytes = element_count(image) * element_size;
  const int64_t block = std::min(kMostPoints, kMostTaps / taps());
  const int64_t blocks = ceil_div(points, block);
  parallel_for(images * blocks, [&](int64_t task, int) {
    const int64_t index = task / blocks;
    const int64_t first = task % blocks * block;
    std::array<Tap, kMostTaps> table;
    std::array<int64_t, kMostPoints> all_ends;
    const std::span<int64_t> ends(all_ends.data(), std::min(block, points - first));
    for (int64_t point = 0, end = 0; point < std::ssize(ends); ++point) {
      std::array<double, limits::kRank> coordinates;
      locate(index, first + point, coordinates.data());
      ends[point] = end += find_taps(*this, coordinates.data(), &table[end]);
    }
    for (int64_t plane = index * channels; plane < (index + 1) * channels; ++plane) {
      const std::byte* from = input + plane * plane_bytes;
      std::byte* to = output + (plane * points + first) * element_size;
      if (filter == Filter::Nearest) {
        pick(table.data(), ends, from, to, element_size);
      } else {
        Floats::dispatch(dtype, [&]<class T>() {
          blend(table.data(), ends, reinterpret_cast<const T*>(from), reinterpret_cast<T*>(to));
        });
      }
    }
  });
}

}  // namespace onnxrun::kernels
