#include "kernels/conv/col2im.h"

#include <array>
#include <cstring>
#include <numeric>

#include "core/limits.h"
#include "core/system/storage.h"
#include "core/system/threads.h"
#include "kernels/copy/item_size.h"
#include "kernels/copy/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/col2im.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

void add_to_padded(const Col2Im::Runs& runs, const float* source, float* target) {
  constexpr int64_t kLookAhead = 512;
  const auto [rows, size, source_step, target_step] = runs;
  for (int64_t row = 0; row < rows; ++row, source += source_step, target += target_step) {
    for_each_vector(size, [=](int64_t i, auto part) HWY_ATTR {
      hwy::Prefetch(source + i + kLookAhead);
      WholeVector::store(hn::Add(WholeVector::load(target + i), part.load(source + i)), target + i);
    });
  }
}

// Fetches as many floats of `next` as it adds.
void add_exactly(const Col2Im::Runs& runs, const float* source, float* target, const float* next) {
  const auto [rows, size, source_step, target_step] = runs;
  for (int64_t row = 0; row < rows; ++row, source += source_step, target += target_step, next += size) {
    for_each_vector(size, [=](int64_t i, auto part) HWY_ATTR {
      hwy::Prefetch(next + i);
      part.store(hn::Add(part.load(target + i), part.load(source + i)), target + i);
    });
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(add_to_padded);
HWY_EXPORT(add_exactly);

template <class T>
void add_runs(const Col2Im::Runs& runs, const std::byte* source, std::byte* target) {
  const T* from = reinterpret_cast<const T*>(source);
  T* to = reinterpret_cast<T*>(target);
  if constexpr (std::is_same_v<T, float>) {
    HWY_DYNAMIC_DISPATCH(add_to_padded)(runs, from, to);
  } else {
    for (int64_t row = 0; row < runs.rows; ++row, from += runs.source_step, to += runs.target_step) {
      for (int64_t i = 0; i < runs.size; ++i) to[i] = static_cast<T>(to[i] + from[i]);
    }
  }
}

// The same windows on some rows of the image.
WindowAxis cropped(WindowAxis axis, Range rows) {
  axis.pad_begin += rows.begin;
  axis.image = rows.size();
  return axis;
}

}  // namespace

Col2Im::Col2Im(const WindowGeometry& geometry, int64_t planes, DataType dtype)
    : planes_(planes), element_size_(size_of(dtype)) {
  Numbers::And<bool>::dispatch(dtype, [&]<class T>() { add_ = add_runs<T>; });
  const WindowGeometry ranked = geometry.with_rank(2);
  const WindowAxis& last = ranked.axes.back();
  const int64_t windows = element_count(ranked.windows_shape());
  const int64_t phase_size = ceil_div(last.image, last.stride);
  const auto place = [&](int64_t x) { return x % last.stride * phase_size + x / last.stride; };
  for (int64_t x = 0; x < last.image; ++x) places_.push_back(place(x));
  for (int64_t tap = 0; tap < last.kernel; ++tap) {
    const Range on = last.windows_with(tap);
    if (on.size() > 0)
      taps_.push_back(
          {tap * windows + on.begin, place(last.start(on.begin) + tap * last.dilation), on.size()});
  }

  column_plane_ = windows * last.kernel;
  int64_t window_step = last.windows;
  int64_t sum_step = std::min(last.stride, last.image) * phase_size;
  axes_.resize(ranked.rank() - 1);
  for (size_t index = axes_.size(); index-- > 0;) {
    const WindowAxis& axis = ranked.axes[index];
    axes_[index] = {axis, column_plane_, window_step, sum_step};
    column_plane_ *= axis.kernel;
    window_step *= axis.windows;
    sum_step *= axis.image;
  }
  constexpr int64_t kBlockBytes = 128 << 10;
  block_rows_ = std::min(axes_[0].image, ceil_div(kBlockBytes, axes_[0].sum_step * element_size_));
}

size_t Col2Im::block_bytes() const {
  return round_up((block_rows_ * axes_[0].sum_step + kMostLanes) * element_size_, kAlignment);
}

size_t Col2Im::scratch_bytes() const { return block_bytes() * thread_count(); }

void Col2Im::run(const std::byte* columns, std::byte* image, std::byte* scratch) const {
  const Axis& first = axes_[0];
  const int64_t blocks = ceil_div(first.image, block_rows_);
  const int64_t width = std::ssize(places_);
  const int64_t line_step = axes_.back().sum_step;
  const int64_t lines_per_row = first.sum_step / line_step;
  parallel_for(planes_ * blocks, [&](int64_t task, int worker) {
    const int64_t plane = task / blocks;
    const Range rows{task % blocks * block_rows_, std::min(first.image, (task % blocks + 1) * block_rows_)};
    std::byte* sums = scratch + worker * block_bytes();
    std::memset(sums, 0, block_bytes());
    add_windows(0, {cropped(first, rows), first.tap_step, first.window_step, first.sum_step},
                columns + plane * column_plane_ * element_size_, sums);
    with_item_size(element_size_, [&](auto size) {
      const std::span<const int64_t> places = places_;
      std::byte* next = image + (plane * first.image + rows.begin) * lines_per_row * width * size;
      for (int64_t line = 0; line < rows.size() * lines_per_row; ++line) {
        const std::byte* line_sums = sums + line * line_step * size;
        for (const int64_t place : places) {
          std::memcpy(next, line_sums + place * size, size);
          next += size;
        }
      }
    });
  });
}

void Col2Im::add_windows(size_t index, const Axis& axis, const std::byte* columns, std::byte* sums) const {
  const int64_t target_step = std::min(axis.stride, axis.image) * axis.sum_step;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const Range on = axis.windows_with(tap);
    if (on.size() == 0) continue;
    const std::byte* source = columns + (tap * axis.tap_step + on.begin * axis.window_step) * element_size_;
    std::byte* target = sums + (axis.start(on.begin) + tap * axis.dilation) * axis.sum_step * element_size_;
    if (index + 1 == axes_.size()) {
      for (const Tap& last : taps_) {
        add_({on.size(), last.size, axis.window_step, target_step}, source + last.source * element_size_,
             target + last.target * element_size_);
      }
      continue;
    }
    for (int64_t window = 0; window < on.size(); ++window) {
      add_windows(index + 1, axes_[index + 1], source + window * axis.window_step * element_size_,
                  target + window * target_step * element_size_);
    }
  }
}

ChannelsLastCol2Im::ChannelsLastCol2Im(const WindowGeometry& geometry, int64_t frames, int64_t channels)
    : geometry_(geometry),
      frames_(frames),
      channels_(channels),
      tap_steps_(strides_of(geometry.kernel_shape())),
      image_steps_(strides_of(geometry.image_shape())),
      windows_(geometry.windows_shape()) {
  for (int64_t& step : tap_steps_) step *= channels;
  for (int64_t& step : image_steps_) step *= channels;
}

int64_t ChannelsLastCol2Im::patch_floats() const { return geometry_.axes[0].kernel * tap_steps_[0]; }

size_t ChannelsLastCol2Im::scratch_bytes() const {
  return round_up(patch_floats(), kMostLanes) * sizeof(float) * thread_count();
}

void ChannelsLastCol2Im::run(const float* columns, float* image, std::byte* scratch) const {
  // Windows on a cut are read twice, so frames are cut into just enough parts to share them out evenly.
  const int64_t rows = geometry_.axes[0].image;
  const int64_t parts = std::min(rows, thread_count() / std::gcd<int64_t>(frames_, thread_count()));
  const int64_t frame_columns = element_count(windows_) * patch_floats();
  parallel_for(frames_ * parts, [&](int64_t task, int worker) {
    const int64_t frame = task / parts;
    const int64_t part = task % parts;
    fill_rows(columns + frame * frame_columns, image + frame * rows * image_steps_[0],
              {part * rows / parts, (part + 1) * rows / parts},
              reinterpret_cast<float*>(scratch) + worker * round_up(patch_floats(), kMostLanes));
  });
}

void ChannelsLastCol2Im::fill_rows(const float* columns, float* image, Range rows, float* patch) const {
  const WindowAxis first = cropped(geometry_.axes[0], rows);
  const int64_t kernel_size = patch_floats() / channels_;
  const int64_t taps_per_row = kernel_size / first.kernel;

  // Rows are cleared just before their first use, while that brings them into the cache anyway.
  int64_t cleared = 0;
  const auto clear_to = [&](int64_t end) {
    end = std::clamp(end, cleared, rows.size());
    std::fill(image + (rows.begin + cleared) * image_steps_[0], image + (rows.begin + end) * image_steps_[0],
              0.0F);
    cleared = end;
  };
  std::array<int64_t, limits::kRank> window{};
  for (bool more = true; more;
       more = next_index({window.data(), windows_.size()}, windows_), columns += patch_floats()) {
    const Range taps = first.taps(window[0]);
    if (taps.size() == 0) continue;
    clear_to(first.start(window[0]) + first.extent());
    const float* source = columns + taps.begin * taps_per_row;
    float* target = patch + taps.begin * tap_steps_[0];
    const int64_t count = taps.size() * taps_per_row;
    if (!transpose_floats(source, kernel_size, target, channels_, count, channels_)) {
      for (int64_t i = 0; i < count * channels_; ++i)
        target[i] = source[i % channels_ * kernel_size + i / channels_];
    }
    add_patch(0, taps, window.data(), patch, columns + patch_floats(), image);
  }
  clear_to(rows.size());
}

// `next` is the following window's columns, which are fetched meanwhile.
void ChannelsLastCol2Im::add_patch(size_t index, Range taps, const int64_t* window, const float* patch,
                                   const float* next, float* image) const {
  if (taps.size() == 0) return;
  const WindowAxis& axis = geometry_.axes[index];
  const int64_t image_step = std::min(axis.dilation, axis.image) * image_steps_[index];
  patch += taps.begin * tap_steps_[index];
  next += taps.begin * tap_steps_[index];
  image += (axis.start(window[index]) + taps.begin * axis.dilation) * image_steps_[index];
  if (index + 1 == windows_.size()) {
    HWY_DYNAMIC_DISPATCH(add_exactly)(axis.dilation == 1
                                          ? Col2Im::Runs{1, taps.size() * channels_, 0, 0}
                                          : Col2Im::Runs{taps.size(), channels_, channels_, image_step},
                                      patch, image, next);
    return;
  }
  const Range inner_taps = geometry_.axes[index + 1].taps(window[index + 1]);
  for (int64_t tap = 0; tap < taps.size(); ++tap) {
    add_patch(index + 1, inner_taps, window, patch + tap * tap_steps_[index], next + tap * tap_steps_[index],
              image + tap * image_step);
  }
}

}  // namespace onnxrun::kernels
#endif
