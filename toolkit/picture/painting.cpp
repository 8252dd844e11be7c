#include "toolkit/picture/painting.h"

#include "core/log.h"

namespace onnxrun::toolkit {
namespace {

// The part of [begin, end) that lies in a picture's side.
Range within(int64_t begin, int64_t end, int64_t side) {
  return {std::clamp<int64_t>(begin, 0, side), std::clamp<int64_t>(end, 0, side)};
}

void fill(Picture& picture, Range columns, Range rows, const Palette::value_type& colour) {
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = columns.begin; x < columns.end; ++x) std::ranges::copy(colour, picture.row(y) + 3 * x);
  }
}

uint8_t class_index(float value) {
  if (value >= 0 && value <= UINT8_MAX && value == std::floor(value)) return static_cast<uint8_t>(value);
  fail(Fault::Usage, Cure{"picture", "grey"},
       "the map has one channel, and its value {} is not a class from 0 to 255", value);
}

}  // namespace

Picture paint_levels(MapView& map, const Levels& levels, DataType dtype) {
  const int64_t channels = map.channels();
  Picture picture(map.size(), channels, DataType::UInt8);
  int64_t far_outside = 0;
  for (int64_t c = 0; c < channels; ++c) {
    const ChannelLevels channel(levels, dtype, c, channels);
    for (int64_t y = 0; y < map.size().height; ++y) {
      uint8_t* target = picture.row(y) + channel.colour;
      int64_t x = 0;
      for (const float value : map.row(y, c)) {
        const double brightness = channel.brightness_of(value);
        far_outside += brightness >= -0.25 && brightness <= 1.25 ? 0 : 1;
        target[x++ * channels] = level_of(brightness);
      }
    }
  }
  if (far_outside > picture.samples.count() / 100) {
    log(Severity::Warning,
        "a picture's values lie far outside black to white, and are clipped; "
        "the model may have another scale, mean or deviation");
  }
  return picture;
}

Picture paint_classes(MapView& map) {
  if (map.channels() > std::ssize(class_palette()))
    fail(Fault::Usage, "a picture holds 256 classes, and not {}; write an .npy file", map.channels());
  Picture picture(map.size(), 1, DataType::UInt8);
  std::vector<float> best(map.size().width);
  for (int64_t y = 0; y < map.size().height; ++y) {
    uint8_t* classes = picture.row(y);
    std::ranges::copy(map.row(y, 0), best.begin());
    for (size_t x = 0; x < best.size(); ++x) classes[x] = map.channels() == 1 ? class_index(best[x]) : 0;
    for (int64_t c = 1; c < map.channels(); ++c) {
      const std::span<const float> scores = map.row(y, c);
      for (size_t x = 0; x < best.size(); ++x) {
        classes[x] = scores[x] > best[x] ? c : classes[x];
        best[x] = std::max(best[x], scores[x]);
      }
    }
  }
  return picture;
}

// The bits of an index are dealt out to red, green and blue, from their highest down.
const Palette& class_palette() {
  static const Palette palette = [] {
    Palette colours{};
    for (size_t index = 0; index < colours.size(); ++index) {
      for (int bit = 0; bit < 8; ++bit) colours[index][bit % 3] |= (index >> bit & 1) << (7 - bit / 3);
    }
    return colours;
  }();
  return palette;
}

Picture colour_classes(const Picture& classes, const Picture* backdrop) {
  Picture picture(classes.size(), 3, DataType::UInt8);
  const Palette& palette = class_palette();
  uint8_t* target = picture.row(0);
  const uint8_t* behind = backdrop != nullptr ? backdrop->row(0) : nullptr;
  for (const uint8_t index : classes.samples.values<uint8_t>()) {
    for (const int level : palette[index])
      *target++ = behind == nullptr ? level : index == 0 ? *behind++ : (level + *behind++) / 2;
  }
  return picture;
}

Picture draw_boxes(const Picture& picture, const Boxes& boxes) {
  Picture drawn = picture;
  drawn.samples = picture.samples.clone();
  const auto [width, height] = picture.size();
  const int64_t line = std::max<int64_t>((width + height) / 600, 2);
  for (auto box = boxes.rbegin(); box != boxes.rend(); ++box) {  // the best lies on top
    Palette::value_type colour = class_palette()[static_cast<uint64_t>(box->index) % 255 + 1];
    for (uint8_t& level : colour) level = std::min(2 * level, 255);
    const auto at = [&](int corner) { return std::lround(box->corners[corner]); };
    for (const int64_t top : {at(1), at(3) - line})
      fill(drawn, within(at(0), at(2), width), within(top, top + line, height), colour);
    for (const int64_t left : {at(0), at(2) - line})
      fill(drawn, within(left, left + line, width), within(at(1), at(3), height), colour);
  }
  return drawn;
}

}  // namespace onnxrun::toolkit
