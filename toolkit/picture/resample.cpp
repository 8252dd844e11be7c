#include "toolkit/picture/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace onnxrun {
namespace {

constexpr int kFractionBits = 22;

double filter_weight(Filter filter, double x) {
  x = std::abs(x);
  if (filter == Filter::Bilinear) return std::max(1 - x, 0.0);
  constexpr double kSharpness = -0.5;
  if (x < 1) return ((kSharpness + 2) * x - (kSharpness + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * kSharpness : 0;
}

// One output sample is the weighted sum of the input samples from `first` on.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;
};

// For the `kept` part of an axis that goes from `before` to `after` samples. Shrinking widens the filter, so
// that it does not alias.
std::vector<Taps> taps_for(int64_t before, int64_t after, Range kept, Filter filter) {
  const double step = static_cast<double>(before) / static_cast<double>(after);
  const double stretch = std::max(step, 1.0);
  const double reach = (filter == Filter::Bilinear ? 1 : 2) * stretch;
  std::vector<Taps> all;
  std::vector<double> weights;
  for (int64_t i = kept.begin; i < kept.end; ++i) {
    const double centre = (i + 0.5) * step;
    const int64_t first = std::max<int64_t>(std::floor(centre - reach + 0.5), 0);
    const int64_t end = std::min<int64_t>(std::floor(centre + reach + 0.5), before);
    weights.clear();
    double total = 0;
    for (int64_t at = first; at < end; ++at)
      total += weights.emplace_back(filter_weight(filter, (at - centre + 0.5) / stretch));
    Taps& taps = all.emplace_back(Taps{first, std::vector<int32_t>(weights.size())});
    for (size_t k = 0; k < weights.size(); ++k)
      taps.weights[k] = std::lround(weights[k] / total * (1 << kFractionBits));
  }
  return all;
}

template <class T>
using Sum = std::conditional_t<sizeof(T) == 1, int32_t, int64_t>;

// Weighs kCount neighbouring samples at once, each against those that lie `stride` apart from it.
template <int kCount, class T>
void apply_taps(const Taps& taps, const T* source, int64_t stride, T* target) {
  std::array<Sum<T>, kCount> sums;
  sums.fill(1 << (kFractionBits - 1));
  for (const Sum<T> weight : taps.weights) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) sums[i] += weight * source[i];
    source += stride;
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i)
    target[i] = std::clamp<Sum<T>>(sums[i] >> kFractionBits, 0, std::numeric_limits<T>::max());
}

template <int kChannels, class T>
void resample_row(const std::vector<Taps>& columns, const T* source, T* target) {
  for (const Taps& taps : columns) {
    apply_taps<kChannels>(taps, source + taps.first * kChannels, kChannels, target);
    target += kChannels;
  }
}

template <class T>
Picture resample(const Picture& picture, const std::vector<Taps>& columns, const std::vector<Taps>& rows) {
  const int64_t channels = picture.channels();
  const int64_t top = rows.front().first;
  const int64_t bottom = rows.back().first + std::ssize(rows.back().weights);
  const Picture narrowed({std::ssize(columns), bottom - top}, channels, kDataTypeOf<T>);
  const auto narrow = channels == 1   ? resample_row<1, T>
                      : channels == 3 ? resample_row<3, T>
                                      : resample_row<4, T>;
  for (int64_t y = top; y < bottom; ++y) narrow(columns, picture.row<T>(y), narrowed.row<T>(y - top));

  Picture result({std::ssize(columns), std::ssize(rows)}, channels, kDataTypeOf<T>);
  constexpr int kRun = 32;
  const int64_t length = std::ssize(columns) * channels;
  for (size_t y = 0; y < rows.size(); ++y) {
    const T* source = narrowed.row<T>(rows[y].first - top);
    T* target = result.row<T>(y);
    int64_t at = 0;
    for (; at + kRun <= length; at += kRun) apply_taps<kRun>(rows[y], source + at, length, target + at);
    for (; at < length; ++at) apply_taps<1>(rows[y], source + at, length, target + at);
  }
  return result;
}

Size resized_size(Size size, const Framing& framing) {
  const int64_t side = framing.shorter_side;
  if (side == 0) return framing.resize.value_or(size);
  return size.width <= size.height ? Size{side, side * size.height / size.width}
                                   : Size{side * size.width / size.height, side};
}

Range centred(int64_t kept, int64_t whole) {
  const auto begin =
      static_cast<int64_t>(std::nearbyint((whole - kept) / 2.0));  // halves go to even, as in Python
  return {begin, begin + kept};
}

}  // namespace

Picture frame(const Picture& picture, const Framing& framing) {
  const Size before = picture.size();
  const Size after = resized_size(before, framing);
  const Size kept = framing.crop.value_or(after);
  if (after == before && kept == before) return picture;
  if (kept.width > after.width || kept.height > after.height) {
    fail(Fault::Input, "cannot crop {}x{} out of {}x{}; enlarge the picture with --resize", kept.width,
         kept.height, after.width, after.height);
  }
  check_picture_size(kept);
  const auto columns = taps_for(before.width, after.width, centred(kept.width, after.width), framing.filter);
  const auto rows = taps_for(before.height, after.height, centred(kept.height, after.height), framing.filter);
  return picture.is_deep() ? resample<uint16_t>(picture, columns, rows)
                           : resample<uint8_t>(picture, columns, rows);
}

}  // namespace onnxrun
