#include "toolkit/picture/heat_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace onnxrun::toolkit {
namespace {

using Colour = std::array<float, 3>;

// Brighter all the way, so that it also reads in grey.
constexpr std::array<Colour, 5> kRamp = {
    {{0, 0, 0}, {90, 20, 120}, {200, 50, 70}, {250, 150, 20}, {255, 250, 180}}};
constexpr float kHottestOpacity = 0.75F;

// A position between two neighbouring samples.
struct Between {
  Between(double position, int64_t count) {
    position = std::clamp<double>(position, 0, count - 1);
    low = static_cast<int64_t>(position);
    high = std::min(low + 1, count - 1);
    fraction = position - low;
  }

  float mix(float at_low, float at_high) const { return at_low + (at_high - at_low) * fraction; }

  int64_t low;
  int64_t high;
  float fraction;
};

// Maps the finite values onto [0, 1].
class Heat {
 public:
  explicit Heat(std::span<const float> values) {
    for (const float value : values) {
      if (!std::isfinite(value)) continue;
      least_ = std::min<double>(least_, value);
      greatest_ = std::max<double>(greatest_, value);
    }
  }

  float operator()(float value) const {
    const double heat = (value - least_) / (greatest_ - least_);
    return heat > 0 ? std::min(heat, 1.0) : 0;
  }

 private:
  double least_ = std::numeric_limits<double>::infinity();
  double greatest_ = -least_;
};

}  // namespace

Size span_of(Size map, Size picture) {
  constexpr int64_t kGreatestStride = 64;
  for (int64_t cell = 1; cell <= kGreatestStride; cell *= 2) {
    const Size span{map.width * cell, map.height * cell};
    if (span.width < picture.width || span.height < picture.height) continue;
    const bool is_near =
        span.width - picture.width < kGreatestStride && span.height - picture.height < kGreatestStride;
    if (is_near) return span;
  }
  return picture;
}

Picture heat_map(std::span<const float> values, Size size, const Picture* backdrop) {
  const Heat heat_of(values);
  const Size canvas = backdrop != nullptr ? backdrop->size() : size;
  const Size span = span_of(size, canvas);
  std::vector<Between> columns;
  for (int64_t x = 0; x < canvas.width; ++x)
    columns.emplace_back((x + 0.5) * size.width / span.width - 0.5, size.width);

  std::vector<float> heats(size.width);
  Picture picture(canvas, 3, DataType::UInt8);
  for (int64_t y = 0; y < canvas.height; ++y) {
    uint8_t* row = picture.row(y);
    const Between rows((y + 0.5) * size.height / span.height - 0.5, size.height);
    for (int64_t x = 0; x < size.width; ++x) {
      heats[x] =
          rows.mix(heat_of(values[rows.low * size.width + x]), heat_of(values[rows.high * size.width + x]));
    }
    const uint8_t* behind = backdrop != nullptr ? backdrop->row(y) : nullptr;
    for (int64_t x = 0; x < canvas.width; ++x) {
      const float heat = columns[x].mix(heats[columns[x].low], heats[columns[x].high]);
      const Between stops(heat * (kRamp.size() - 1), kRamp.size());
      const float opacity = kHottestOpacity * std::min(3 * heat, 1.0F);
      for (int c = 0; c < 3; ++c) {
        float level = stops.mix(kRamp[stops.low][c], kRamp[stops.high][c]);
        if (behind != nullptr) level = level * opacity + behind[3 * x + c] * (1 - opacity);
        row[3 * x + c] = static_cast<uint8_t>(level);
      }
    }
  }
  return picture;
}

}  // namespace onnxrun::toolkit
