#include "kernels/sample/resample.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/limits.h"
#include "core/system/threads.h"
#include "kernels/copy/item_size.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sample/resample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

// Sums start from -0, which adding leaves any number as it is.
constexpr float kNothing = -0.0F;

HWY_INLINE void sum_rows(const float* rows, int64_t stride, const float* weights, int64_t count, float scale,
                         bool add, int64_t size, float* sum) {
  const FloatTag d;
  if (count == 2 && !add && weights[0] != 0 && weights[1] != 0) {
    const auto first = hn::Set(d, scale * weights[0]);
    const auto second = hn::Set(d, scale * weights[1]);
    for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
      part.store(hn::MulAdd(part.load(rows + stride + i), second, hn::Mul(part.load(rows + i), first)),
                 sum + i);
    });
    return;
  }
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    auto total = add ? part.load(sum + i) : hn::Set(d, kNothing);
    for (int64_t tap = 0; tap < count; ++tap) {
      if (weights[tap] == 0) continue;  // as in resample_elements, so that a NaN spreads alike in any layout
      total = hn::MulAdd(part.load(rows + tap * stride + i), hn::Set(d, scale * weights[tap]), total);
    }
    part.store(total, sum + i);
  });
}

void blend_floats(const float* rows, int64_t stride, const float* weights, int64_t count, float scale,
                  bool add, int64_t size, float* sum) {
  sum_rows(rows, stride, weights, count, scale, add, size, sum);
}

void resample_pixels(const Resampler::Axis& axis, const float* input, float* output) {
  const int64_t pixel = axis.stride;
  const float* weights = axis.float_weights.data();
  for (const Range sources : axis.sources) {
    sum_rows(input + sources.begin * pixel, pixel, weights, sources.size(), 1, false, pixel, output);
    weights += axis.taps;
    output += pixel;
  }
}

void resample_elements(const Resampler::Gathers& gathers, const float* input, int64_t input_size,
                       float* output, int64_t output_size) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> di;
  const auto lanes = static_cast<int32_t>(hn::Lanes(d));
  const int64_t padded_size = round_up(output_size, kMostLanes);
  const int32_t* indices = gathers.indices.data();
  const float* weights = gathers.weights.data();
  const int64_t table_size = std::ssize(gathers.indices);
  for_each_vector(output_size, [&](int64_t i, auto part) HWY_ATTR {
    auto total = hn::Set(d, kNothing);
    for (int64_t entry = i; entry < table_size; entry += padded_size) {
      // When enlarging, a vector's sources lie close together, and a shuffle is far cheaper than a gather.
      const int32_t first = indices[entry];
      const auto index = hn::LoadU(di, indices + entry);
      const auto offset = hn::Sub(index, hn::Set(di, first));
      const bool close = first + lanes <= input_size &&
                         hn::AllTrue(di, hn::Eq(hn::And(offset, hn::Set(di, -lanes)), hn::Zero(di)));
      const auto value =
          close ? hn::TableLookupLanes(hn::LoadU(d, input + first), hn::IndicesFromVec(d, offset))
                : hn::GatherIndex(d, input, index);
      const auto weight = hn::LoadU(d, weights + entry);
      total = hn::IfThenElse(hn::Eq(weight, hn::Zero(d)), total, hn::MulAdd(value, weight, total));
    }
    part.store(total, output + i);
  });
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(blend_floats);
HWY_EXPORT(resample_pixels);
HWY_EXPORT(resample_elements);

constexpr int64_t kLargestPixel = 4096;  // a larger one is a row in its own right

// sum (+)= scale * the weighted sources of `position`, each of `size` elements.
void blend(const Resampler::Axis& axis, int64_t position, const float* input, float scale, bool add,
           int64_t size, float* sum) {
  const Range sources = axis.sources[position];
  HWY_DYNAMIC_DISPATCH(blend_floats)(input + sources.begin * axis.stride, axis.stride,
                                     &axis.float_weights[position * axis.taps], sources.size(), scale, add,
                                     size, sum);
}

void blend(const Resampler::Axis& axis, int64_t position, const double* input, double scale, bool add,
           int64_t size, double* sum) {
  const Range sources = axis.sources[position];
  if (!add) std::fill_n(sum, size, -0.0);
  for (int64_t tap = 0; tap < sources.size(); ++tap) {
    const double weight = scale * axis.weights[position * axis.taps + tap];
    const double* row = input + (sources.begin + tap) * axis.stride;
    for (int64_t i = 0; i < size; ++i) sum[i] += weight * row[i];
  }
}

}  // namespace

Resampler::Resampler(std::vector<ResampleAxis> axes, Tensor fill)
    : fill_(std::move(fill)), element_size_(size_of(fill_.dtype())) {
  int64_t stride = 1;
  for (; !axes.empty() && axes.back().is_unchanged(); axes.pop_back()) stride *= axes.back().input_size;
  if (axes.empty() || stride > kLargestPixel) axes.push_back({.input_size = 1});

  leading_.resize(axes.size());
  for (size_t index = axes.size(); index-- > 0;) {
    Axis& axis = leading_[index];
    axis = {std::move(axes[index]), stride};
    axis.float_weights.assign(axis.weights.begin(), axis.weights.end());
    stride *= axis.input_size;
  }
  row_ = std::move(leading_.back());
  leading_.pop_back();

  for (int64_t pixel = 0; pixel < std::ssize(row_.sources); ++pixel) {
    if (row_.sources[pixel].size() == 0) filled_pixels_.push_back(pixel);
  }
  if (fill_.dtype() == DataType::Float32 && !row_.is_unchanged() && row_.stride < kSmallestVectorPixel &&
      row_.input_size * row_.stride < INT32_MAX - kMostLanes) {
    tabulate_gathers();
  }
}

void Resampler::tabulate_gathers() {
  const int64_t size = row_.output_size() * row_.stride;
  const int64_t padded_size = round_up(size, kMostLanes);
  gathers_.indices.resize(checked_mul(row_.taps, padded_size));
  gathers_.weights.resize(gathers_.indices.size());
  for (int64_t tap = 0; tap < row_.taps; ++tap) {
    for (int64_t i = 0; i < size; ++i) {
      const int64_t pixel = i / row_.stride;
      const Range sources = row_.sources[pixel];
      const int64_t source = std::min(sources.begin + tap, row_.input_size - 1);
      gathers_.indices[tap * padded_size + i] = static_cast<int32_t>(source * row_.stride + i % row_.stride);
      if (tap < sources.size())
        gathers_.weights[tap * padded_size + i] = row_.float_weights[pixel * row_.taps + tap];
    }
  }
}

size_t Resampler::row_bytes() const {
  const bool blends = std::ranges::any_of(leading_, [](const Axis& axis) { return axis.taps > 1; });
  return blends && !row_.is_unchanged() ? round_up(row_.input_size * row_.stride * element_size_, kAlignment)
                                        : 0;
}

size_t Resampler::scratch_bytes() const { return row_bytes() * thread_count(); }

void Resampler::run(const std::byte* input, std::byte* output, std::byte* scratch) const {
  constexpr int64_t kTaskElements = 32'768;
  int64_t rows = 1;
  for (const Axis& axis : leading_) rows *= axis.output_size();
  const int64_t row_size = row_.output_size() * row_.stride;
  const int64_t rows_per_task = ceil_div(kTaskElements, std::max(row_size, row_.input_size * row_.stride));
  const size_t worker_bytes = row_bytes();
  parallel_for(ceil_div(rows, rows_per_task), [&](int64_t task, int worker) {
    for (int64_t row = task * rows_per_task; row < std::min(rows, (task + 1) * rows_per_task); ++row) {
      make_row(input, row, output + row * row_size * element_size_, scratch + worker * worker_bytes);
    }
  });
}

void Resampler::make_row(const std::byte* input, int64_t row, std::byte* output, std::byte* scratch) const {
  std::array<int64_t, limits::kRank> position;
  size_t depth = 0;  // the number of leading axes up to the last one that blends
  for (size_t index = leading_.size(); index-- > 0;) {
    const Axis& axis = leading_[index];
    const int64_t at = position[index] = row % axis.output_size();
    row /= axis.output_size();
    const Range sources = axis.is_unchanged() ? Range{at, at + 1} : axis.sources[at];
    if (sources.size() == 0) return fill(output, row_.output_size() * row_.stride);
    if (sources.size() > 1) {
      depth = std::max(depth, index + 1);
    } else if (depth == 0) {
      input += sources.begin * axis.stride * element_size_;
    }
  }
  if (depth > 0) {
    std::byte* sum = row_.is_unchanged() ? output : scratch;
    Floats::dispatch(fill_.dtype(), [&]<class T>() {
      blend_rows(reinterpret_cast<const T*>(input), position.data(), depth, reinterpret_cast<T*>(sum));
    });
    input = sum;
  }
  if (input != output) resample_row(input, output);
}

// Sums over the sources of the first `depth` leading axes, the last of them innermost.
template <class T>
void Resampler::blend_rows(const T* input, const int64_t* position, size_t depth, T* sum) const {
  bool add = false;
  const auto visit = [&](const auto& self, size_t index, const T* rows, T scale) -> void {
    const Axis& axis = leading_[index];
    const int64_t at = position[index];
    if (index + 1 == depth) {
      blend(axis, at, rows, scale, std::exchange(add, true), row_.input_size * row_.stride, sum);
    } else if (axis.is_unchanged()) {
      self(self, index + 1, rows + at * axis.stride, scale);
    } else {
      for (int64_t tap = 0; tap < axis.sources[at].size(); ++tap) {
        self(self, index + 1, rows + (axis.sources[at].begin + tap) * axis.stride,
             scale * static_cast<T>(axis.weights[at * axis.taps + tap]));
      }
    }
  };
  visit(visit, 0, input, T{1});
}

void Resampler::resample_row(const std::byte* input, std::byte* output) const {
  const int64_t pixel_bytes = row_.stride * element_size_;
  if (row_.is_unchanged()) {
    std::memcpy(output, input, pixel_bytes);
  } else if (!gathers_.indices.empty()) {
    HWY_DYNAMIC_DISPATCH(resample_elements)(gathers_, reinterpret_cast<const float*>(input),
                                            row_.input_size * row_.stride, reinterpret_cast<float*>(output),
                                            row_.output_size() * row_.stride);
  } else if (row_.taps == 1) {
    with_item_size(pixel_bytes, [&sources = row_.sources, input, to = output](auto size) {
      std::byte* next = to;
      for (const Range source : sources) {
        std::memcpy(next, input + source.begin * size, size);
        next += size;
      }
    });
  } else if (fill_.dtype() == DataType::Float32) {
    HWY_DYNAMIC_DISPATCH(resample_pixels)(row_, reinterpret_cast<const float*>(input),
                                          reinterpret_cast<float*>(output));
  } else {
    for (int64_t pixel = 0; pixel < row_.output_size(); ++pixel) {
      blend(row_, pixel, reinterpret_cast<const double*>(input), 1, false, row_.stride,
            reinterpret_cast<double*>(output + pixel * pixel_bytes));
    }
  }
  for (const int64_t pixel : filled_pixels_) fill(output + pixel * pixel_bytes, row_.stride);
}

void Resampler::fill(std::byte* output, int64_t count) const {
  for (int64_t i = 0; i < count; ++i) std::memcpy(output + i * element_size_, fill_.data(), element_size_);
}

}  // namespace onnxrun::kernels
#endif
