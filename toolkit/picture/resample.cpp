#include "toolkit/picture/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace onnxrun::toolkit {
namespace {

constexpr int kFractionBits = 22;

double filter_weight(Filter filter, double x) {
  x = std::abs(x);
  if (filter == Filter::Bilinear) return std::max(1 - x, 0.0);
  constexpr double kSharpness = -0.5;
  if (x < 1) return ((kSharpness + 2) * x - (kSharpness + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * kSharpness : 0;
}

// Integers are weighed in fixed point.
template <class T>
using Weight = std::conditional_t<std::is_integral_v<T>, int32_t, double>;
template <class T>
using Sum = std::conditional_t<sizeof(T) == 2, int64_t, Weight<T>>;
template <class T>
using AxisTaps = std::vector<Taps<Weight<T>>>;

// The part of the resized picture that lies in the frame.
Range kept_of(const AxisPlacement& axis) {
  return {std::max<int64_t>(-axis.offset, 0), std::min(axis.resized, axis.framed - axis.offset)};
}

template <class T>
AxisTaps<T> taps_for(const AxisPlacement& axis, Filter filter) {
  const double step = static_cast<double>(axis.source) / static_cast<double>(axis.resized);
  const Range kept = kept_of(axis);
  AxisTaps<T> all;
  for (int64_t i = kept.begin; i < kept.end; ++i) {
    const Taps<double> exact = taps_at((i + 0.5) * step, step, {0, axis.source}, filter);
    auto& taps = all.emplace_back(Taps<Weight<T>>{exact.first});
    for (const double weight : exact.weights)
      taps.weights.push_back(std::is_integral_v<T> ? std::round(weight * (1 << kFractionBits)) : weight);
  }
  return all;
}

// Weighs kCount neighbouring samples at once, each against those that lie `stride` apart from it.
template <int kCount, class T>
void apply_taps(const Taps<Weight<T>>& taps, const T* source, int64_t stride, T* target) {
  std::array<Sum<T>, kCount> sums;
  sums.fill(std::is_integral_v<T> ? 1 << (kFractionBits - 1) : 0);
  for (const Sum<T> weight : taps.weights) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) sums[i] += weight * source[i];
    source += stride;
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    if constexpr (std::is_integral_v<T>) {
      target[i] = std::clamp<Sum<T>>(sums[i] >> kFractionBits, 0, kWhite<T>);
    } else {
      target[i] = sums[i];
    }
  }
}

template <int kChannels, class T>
void resample_row(const AxisTaps<T>& columns, const T* source, T* target) {
  for (const auto& taps : columns) {
    apply_taps<kChannels>(taps, source + taps.first * kChannels, kChannels, target);
    target += kChannels;
  }
}

template <class T>
Picture resample(const Picture& picture, const AxisTaps<T>& columns, const AxisTaps<T>& rows) {
  const int64_t channels = picture.channels();
  const int64_t top = rows.front().first;
  const int64_t bottom = rows.back().first + std::ssize(rows.back().weights);
  const Picture thinner({std::ssize(columns), bottom - top}, channels, kDataTypeOf<T>);
  const auto thin = channels == 1   ? resample_row<1, T>
                    : channels == 3 ? resample_row<3, T>
                                    : resample_row<4, T>;
  for (int64_t y = top; y < bottom; ++y) thin(columns, picture.row<T>(y), thinner.row<T>(y - top));

  Picture result({std::ssize(columns), std::ssize(rows)}, channels, kDataTypeOf<T>);
  constexpr int kRun = 32;
  const int64_t length = std::ssize(columns) * channels;
  for (size_t y = 0; y < rows.size(); ++y) {
    const T* source = thinner.row<T>(rows[y].first - top);
    T* target = result.row<T>(y);
    int64_t at = 0;
    for (; at + kRun <= length; at += kRun) apply_taps<kRun>(rows[y], source + at, length, target + at);
    for (; at < length; ++at) apply_taps<1>(rows[y], source + at, length, target + at);
  }
  return result;
}

// A copy in which each colour is `change(colour, alpha)`.
template <class T, class Change>
Picture with_colours(const Picture& picture, const Change& change) {
  Picture result = picture;
  result.samples = picture.samples.clone();
  for (T *pixel = result.row<T>(0), *end = pixel + result.samples.count(); pixel != end; pixel += 4) {
    for (int c = 0; c < 3; ++c) pixel[c] = static_cast<T>(change(pixel[c], pixel[3]));
  }
  return result;
}

// Colours count as much as they are opaque.
template <class T>
Picture resample_with_alpha(const Picture& picture, const AxisTaps<T>& columns, const AxisTaps<T>& rows) {
  constexpr double kHalf = std::is_integral_v<T> ? 0.5 : 0;
  const Picture weighted = with_colours<T>(
      picture, [](double colour, double alpha) { return colour * alpha / kWhite<T> + kHalf; });
  return with_colours<T>(resample<T>(weighted, columns, rows), [](double colour, double alpha) {
    return alpha == 0 ? colour : std::min<double>(kWhite<T> * colour / alpha, std::numeric_limits<T>::max());
  });
}

// With the grey that YOLO's detectors are trained on.
template <class T>
Picture padded(const Picture& picture, const Placement& placement) {
  constexpr double kGrey = 114;
  Picture result(placement.framed(), picture.channels(), picture.depth());
  std::fill_n(result.row<T>(0), result.samples.count(), static_cast<T>(kGrey * kWhite<T> / 255));
  for (int64_t y = 0; y < picture.size().height; ++y) {
    std::copy_n(picture.row<T>(y), picture.size().width * picture.channels(),
                result.row<T>(y + placement.down.offset) + placement.across.offset * picture.channels());
  }
  return result;
}

Size resized_size(Size size, const Framing& framing) {
  const int64_t side = framing.shorter_side;
  if (side == 0) return framing.resize.value_or(size);
  return size.width <= size.height ? Size{side, side * size.height / size.width}
                                   : Size{side * size.width / size.height, side};
}

// Halves go to even, as in Python.
int64_t rounded(double value) { return static_cast<int64_t>(std::nearbyint(value)); }

AxisPlacement cropped(int64_t source, int64_t resized, int64_t kept) {
  return {source, resized, kept, -rounded((resized - kept) / 2.0), static_cast<double>(resized) / source};
}

AxisPlacement fitted(int64_t source, int64_t framed, double scale) {
  const int64_t resized = std::max<int64_t>(rounded(source * scale), 1);
  return {source, resized, framed, (framed - resized) / 2, scale};
}

}  // namespace

Taps<double> taps_at(double centre, double step, Range valid, Filter filter) {
  const double stretch = std::max(step, 1.0);
  const double reach = (filter == Filter::Bilinear ? 1 : 2) * stretch;
  centre = std::clamp<double>(centre, valid.begin, valid.end);
  Taps<double> taps{std::max<int64_t>(std::floor(centre - reach + 0.5), valid.begin)};
  const int64_t end = std::min<int64_t>(std::floor(centre + reach + 0.5), valid.end);
  double total = 0;
  for (int64_t at = taps.first; at < end; ++at)
    total += taps.weights.emplace_back(filter_weight(filter, (at - centre + 0.5) / stretch));
  for (double& weight : taps.weights) weight /= total;
  return taps;
}

Placement place(Size source, const Framing& framing) {
  if (const std::optional<Size> box = framing.letterbox) {
    const double scale = std::min(static_cast<double>(box->width) / source.width,
                                  static_cast<double>(box->height) / source.height);
    return {fitted(source.width, box->width, scale), fitted(source.height, box->height, scale)};
  }
  const Size resized = resized_size(source, framing);
  const Size kept = framing.crop.value_or(resized);
  if (kept.width > resized.width || kept.height > resized.height) {
    fail(Fault::Input, Cure{"resize"}, "cannot crop {}x{} out of {}x{}", kept.width, kept.height,
         resized.width, resized.height);
  }
  return {cropped(source.width, resized.width, kept.width),
          cropped(source.height, resized.height, kept.height)};
}

Picture frame(const Picture& picture, const Framing& framing) {
  const Placement placement = place(picture.size(), framing);
  const bool is_resized = Size{placement.across.resized, placement.down.resized} != picture.size();
  if (!is_resized && placement.framed() == picture.size()) return picture;
  check_picture_size(placement.framed());
  Picture result = picture;
  SampleTypes::dispatch(picture.depth(), [&]<class T>() {
    const auto resize = is_resized && picture.channels() == 4 ? resample_with_alpha<T> : resample<T>;
    result = resize(picture, taps_for<T>(placement.across, framing.filter),
                    taps_for<T>(placement.down, framing.filter));
    if (result.size() != placement.framed()) result = padded<T>(result, placement);
  });
  return result;
}

}  // namespace onnxrun::toolkit
