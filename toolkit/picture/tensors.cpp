#include "toolkit/picture/tensors.h"

#include <algorithm>
#include <cmath>

#include "core/log.h"
#include "toolkit/formats/elements.h"
#include "toolkit/picture/codecs.h"
#include "toolkit/picture/heat_map.h"

namespace onnxrun {
namespace {

// The rule of Levels for one channel of a tensor.
struct ChannelLevels {
  ChannelLevels(const Levels& levels, DataType dtype, int64_t channel, int64_t channels)
      : colour(levels.bgr && channels >= 3 && channel < 3 ? 2 - channel : channel),
        scale(levels.scale.value_or(is_integer(dtype) ? 255 : 1)),
        mean(pick(levels.mean, 0, channel, channels)),
        deviation(pick(levels.deviation, 1, channel, channels)) {}

  static double pick(const std::vector<double>& values, double fallback, int64_t channel, int64_t channels) {
    if (values.size() <= 1) return values.empty() ? fallback : values.front();
    if (values.size() != channels) {
      fail(Fault::Usage, "--mean and --std take one value, or one for each of {} channels, but not {}",
           channels, values.size());
    }
    return values[channel];
  }

  double value_of(double brightness) const { return (brightness * scale - mean) / deviation; }
  double brightness_of(double value) const { return (value * deviation + mean) / scale; }

  int64_t colour;  // the picture's channel
  double scale;
  double mean;
  double deviation;
};

// The tensor's element for each possible sample.
Tensor lookup_table(const ChannelLevels& levels, int64_t white, DataType dtype) {
  std::vector<double> values;
  for (int64_t sample = 0; sample <= white; ++sample) {
    const double value = levels.value_of(static_cast<double>(sample) / static_cast<double>(white));
    values.push_back(is_integer(dtype) ? std::round(value) : value);
  }
  Tensor table = convert(Tensor::list(values), dtype);
  if (is_integer(dtype) && values_as<double>(table) != values) {
    fail(Fault::Input, "the values {} to {} do not fit {}; see --scale and --mean", values.front(),
         values.back(), dtype);
  }
  return table;
}

using ElementSizes = Types<uint8_t, uint16_t, uint32_t, uint64_t>;

DataType unsigned_like(DataType dtype) {
  const int64_t size = size_of(dtype);
  return size == 1   ? DataType::UInt8
         : size == 2 ? DataType::UInt16
         : size == 4 ? DataType::UInt32
                     : DataType::UInt64;
}

struct Arrangement {
  Size size;
  int64_t channels;
  Layout layout;
};

Arrangement arrangement_of(const Tensor& tensor) {
  Shape shape = tensor.shape();
  while (shape.size() > 3 && shape.front() == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  const auto is_channel_count = [](int64_t count) { return count == 1 || count == 3 || count == 4; };
  if (shape.size() == 3 && tensor.count() > 0 && tensor.dtype() != DataType::String) {
    if (is_channel_count(shape[0])) return {{shape[2], shape[1]}, shape[0], Layout::ChannelsFirst};
    if (is_channel_count(shape[2])) return {{shape[1], shape[0]}, shape[2], Layout::ChannelsLast};
  }
  fail(Fault::Usage, "a PNG holds one picture of 1, 3 or 4 channels, and not {}; write an .npy file",
       tensor.type());
}

void write_colours(OutputFile& file, const Tensor& tensor, const Arrangement& arrangement,
                   const Levels& levels) {
  const int64_t width = arrangement.size.width;
  const int64_t channels = arrangement.channels;
  const bool planar = arrangement.layout == Layout::ChannelsFirst;
  int64_t far_outside = 0;
  write_png(file, arrangement.size, channels, [&](int64_t y, uint8_t* row) {
    for (int64_t c = 0; c < channels; ++c) {
      const ChannelLevels channel(levels, tensor.dtype(), c, channels);
      const int64_t first = planar ? (c * arrangement.size.height + y) * width : y * width * channels;
      const auto values =
          values_as<float>(flat_slice(tensor, {first, first + width * (planar ? 1 : channels)}));
      for (int64_t x = 0; x < width; ++x) {
        const double brightness = channel.brightness_of(values[planar ? x : x * channels + c]);
        far_outside += brightness >= -0.25 && brightness <= 1.25 ? 0 : 1;
        row[x * channels + channel.colour] =
            brightness > 0 ? std::nearbyint(std::min(brightness, 1.0) * 255) : 0;
      }
    }
  });
  if (far_outside > tensor.count() / 100) {
    log(Severity::Warning,
        "a picture's values lie far outside black to white, and are clipped; see --scale, --mean and --std");
  }
}

}  // namespace

Tensor picture_to_tensor(const Picture& picture, DataType dtype, Layout layout, const Levels& levels) {
  const auto [width, height] = picture.size();
  const int64_t channels = picture.channels();
  const int64_t pixels = width * height;
  const bool planar = layout == Layout::ChannelsFirst;
  Tensor tensor =
      Tensor::uninitialized(dtype, planar ? Shape{channels, height, width} : Shape{height, width, channels});
  for (int64_t c = 0; c < channels; ++c) {
    const ChannelLevels channel(levels, dtype, c, channels);
    const Tensor table = lookup_table(channel, picture.white(), dtype);
    SampleTypes::dispatch(picture.samples.dtype(), [&]<class Sample>() {
      ElementSizes::dispatch(unsigned_like(dtype), [&]<class Element>() {
        const Sample* source = picture.row<Sample>(0) + channel.colour;
        const Element* elements = table.data<Element>();
        Element* target = tensor.mutable_data<Element>() + (planar ? c * pixels : c);
        const int64_t stride = planar ? 1 : channels;
        for (int64_t i = 0; i < pixels; ++i) target[i * stride] = elements[source[i * channels]];
      });
    });
  }
  return tensor;
}

void write_tensor_as_png(OutputFile& file, const Tensor& tensor, const Levels& levels,
                         const Picture* backdrop) {
  const Arrangement arrangement = arrangement_of(tensor);
  if (arrangement.channels != 1) return write_colours(file, tensor, arrangement, levels);
  write_heat_map(file, convert(tensor.aligned(), DataType::Float32).values<float>(), arrangement.size,
                 backdrop);
}

}  // namespace onnxrun
