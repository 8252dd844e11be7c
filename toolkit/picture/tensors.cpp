#include "toolkit/picture/tensors.h"

#include "toolkit/formats/elements.h"

namespace onnxrun::toolkit {
namespace {

double for_channel(const std::vector<double>& values, double fallback, int64_t channel, int64_t channels) {
  if (values.size() <= 1) return values.empty() ? fallback : values.front();
  if (values.size() != channels) {
    fail(Fault::Usage, Cure{"levels"},
         "a mean or a deviation is one value, or one for each of {} channels, but not {}", channels,
         values.size());
  }
  return values[channel];
}

Tensor elements_for(std::vector<double> brightnesses, const ChannelLevels& levels, DataType dtype) {
  for (double& value : brightnesses)
    value = is_integer(dtype) ? std::round(levels.value_of(value)) : levels.value_of(value);
  Tensor elements = convert(Tensor::list(brightnesses), dtype);
  if (is_integer(dtype) && values_as<double>(elements) != brightnesses) {
    const auto [least, greatest] = std::ranges::minmax(brightnesses);
    fail(Fault::Input, Cure{"levels"}, "the values {} to {} do not fit {}", least, greatest, dtype);
  }
  return elements;
}

using ElementSizes = Types<uint8_t, uint16_t, uint32_t, uint64_t>;

DataType unsigned_like(DataType dtype) {
  const int64_t size = size_of(dtype);
  return size == 1   ? DataType::UInt8
         : size == 2 ? DataType::UInt16
         : size == 4 ? DataType::UInt32
                     : DataType::UInt64;
}

// Whole samples go through a table of all that there can be, and floats a row at a time.
template <class Sample, class Element>
void fill_channel(const Picture& picture, const ChannelLevels& levels, DataType dtype, Element* target,
                  int64_t stride) {
  const auto [width, height] = picture.size();
  const int64_t channels = picture.channels();
  const Sample* source = picture.row<Sample>(0) + levels.colour;
  if constexpr (std::is_integral_v<Sample>) {
    std::vector<double> all;
    for (int sample = 0; sample <= kWhite<Sample>; ++sample)
      all.push_back(static_cast<double>(sample) / kWhite<Sample>);
    const Tensor table = elements_for(std::move(all), levels, dtype);
    const Element* elements = table.data<Element>();
    for (int64_t i = 0; i < width * height; ++i) target[i * stride] = elements[source[i * channels]];
  } else {
    for (int64_t first = 0; first < width * height; first += width) {
      std::vector<double> row(width);
      for (int64_t x = 0; x < width; ++x) row[x] = source[(first + x) * channels];
      const Tensor elements = elements_for(std::move(row), levels, dtype);
      for (int64_t x = 0; x < width; ++x) target[(first + x) * stride] = elements.data<Element>()[x];
    }
  }
}

}  // namespace

ChannelLevels::ChannelLevels(const Levels& levels, DataType dtype, int64_t channel, int64_t channels)
    : colour(levels.bgr && channels >= 3 && channel < 3 ? 2 - channel : channel),
      scale(levels.scale.value_or(is_integer(dtype) ? 255 : 1)),
      mean(for_channel(levels.mean, 0, channel, channels)),
      deviation(for_channel(levels.deviation, 1, channel, channels)) {}

Tensor picture_to_tensor(const Picture& picture, DataType dtype, Layout layout, const Levels& levels) {
  const int64_t width = picture.size().width;
  const int64_t height = picture.size().height;
  const int64_t channels = picture.channels();
  const bool planar = layout == Layout::ChannelsFirst;
  Tensor tensor =
      Tensor::uninitialized(dtype, planar ? Shape{channels, height, width} : Shape{height, width, channels});
  for (int64_t c = 0; c < channels; ++c) {
    SampleTypes::dispatch(picture.depth(), [&]<class Sample>() {
      ElementSizes::dispatch(unsigned_like(dtype), [&]<class Element>() {
        fill_channel<Sample>(picture, ChannelLevels(levels, dtype, c, channels), dtype,
                             tensor.mutable_data<Element>() + (planar ? c * width * height : c),
                             planar ? 1 : channels);
      });
    });
  }
  return tensor;
}

}  // namespace onnxrun::toolkit
