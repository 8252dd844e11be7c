#include "toolkit/feed/adapt.h"

#include <algorithm>
#include <numeric>

#include "core/array.h"
#include "core/log.h"
#include "toolkit/formats/elements.h"

namespace onnxrun::toolkit {
namespace {

[[noreturn]] void refuse(const Port& port, const std::string& got, Cure cure = {}) {
  fail(Fault::Input, std::move(cure), "input \"{}\": the model wants {}, but got {}", port.name,
       describe_type(port), got);
}

void check_tensor(const Port& port, const Tensor& tensor) { check_input(port, to_array(tensor)); }

int64_t rank_of(const Port& port, int64_t if_free) { return port.shape ? std::ssize(*port.shape) : if_free; }

// The declared size of the axis that is `back` from the end, counting from 1; negative if that is free.
int64_t size_from_end(const Port& port, int64_t back) {
  return rank_of(port, 0) >= back ? (port.shape->end() - back)->size : -1;
}

Layout layout_of(const Port& port) {
  const bool last = !is_channel_count(size_from_end(port, 3)) && is_channel_count(size_from_end(port, 1));
  return last ? Layout::ChannelsLast : Layout::ChannelsFirst;
}

Shape with_leading_ones(Shape shape, int64_t rank) {
  shape.insert(shape.begin(), std::max<int64_t>(rank - std::ssize(shape), 0), 1);
  return shape;
}

// Takes the channels among the last three axes from where `layout` has them to the other end.
Ints order_leaving(Layout layout, int64_t rank) {
  Ints order = iota(rank);
  if (rank >= 3)
    std::rotate(order.end() - 3, order.end() - (layout == Layout::ChannelsLast ? 1 : 2), order.end());
  return order;
}

Tensor with_type_of(const Port& port, const Tensor& tensor) {
  Tensor converted = convert_safely(tensor, port.dtype);
  if (converted.dtype() == port.dtype || (!is_integer(port.dtype) && port.dtype != DataType::Bool))
    return converted;
  const std::string got = describe_tensor(tensor.type());
  if (is_float(tensor.dtype()))
    refuse(port, got + "; floats are never rounded to integers unasked, so convert them first");
  if (is_integer(tensor.dtype())) {
    const Statistics range = statistics_of(tensor);
    refuse(port, format("{}; its values, from {:.0f} to {:.0f}, do not all fit", got, range.min, range.max));
  }
  return converted;
}

// A picture that has no white of its own keeps its values, in an input of integers too.
Levels levels_for(const Picture& picture, const Port& port, Levels levels) {
  if (levels.scale || picture.depth() != DataType::Float32 || !is_integer(element_type(port))) return levels;
  if (!std::ranges::all_of(picture.samples.values<float>(),
                           [](float value) { return value == std::floor(value); }))
    refuse(port, "a picture of fractions, which are never rounded unasked", {"levels"});
  levels.scale = 1;
  return levels;
}

}  // namespace

bool fits(const Port& port, const Shape& shape) {
  return !port.shape || std::ranges::equal(*port.shape, shape, [](const Dimension& dimension, int64_t size) {
    return dimension.is_free() || dimension.size == size;
  });
}

Tensor convert_safely(const Tensor& tensor, DataType dtype) {
  const auto is_whole = [](DataType type) { return is_integer(type) || type == DataType::Bool; };
  if (tensor.kind() != Kind::Tensor || tensor.dtype() == dtype || tensor.dtype() == DataType::String)
    return tensor;
  if (is_float(dtype)) return convert(tensor, dtype);
  if (!is_whole(dtype) || !is_whole(tensor.dtype())) return tensor;
  const Tensor converted = convert(tensor, dtype);
  const Statistics before = statistics_of(tensor);
  const bool kept_signs = tensor.count() == 0 || before.min == statistics_of(converted).min;
  return kept_signs && convert(converted, tensor.dtype()) == tensor ? converted : tensor;
}

Tensor adapt_array(Tensor array, const Port& port, std::optional<Layout> layout) {
  if (array.kind() != Kind::Tensor || port.is_sequence) {
    check_tensor(port, array);
    return array;
  }
  const TensorType given = array.type();
  if (rank_of(port, 0) == array.rank() + 1)
    array = array.reshaped(with_leading_ones(array.shape(), array.rank() + 1));
  const auto fits_after_leaving = [&](Layout from) {
    return fits(port, permute(array.shape(), order_leaving(from, array.rank())));
  };
  if (layout && *layout != layout_of(port) && fits_after_leaving(*layout)) {
    array = permute_axes(array, order_leaving(*layout, array.rank()));
  }
  if (!fits(port, array.shape())) {
    if (fits_after_leaving(Layout::ChannelsLast))
      refuse(port, format("{}, with channels last", given), {"layout", "nhwc"});
    if (fits_after_leaving(Layout::ChannelsFirst))
      refuse(port, format("{}, with channels first", given), {"layout", "nchw"});
    check_tensor(port, array.reshaped(given.shape));
  }
  array = with_type_of(port, array);
  check_tensor(port, array);
  if (array.dtype() != given.dtype) {
    log(Severity::Notice,
        format("input \"{}\" is converted from {} to {}", port.name, given.dtype, array.dtype()));
  }
  return array;
}

Tensor adapt_literal(const Tensor& literal, const Port& port) {
  const Shape padded = with_leading_ones(literal.shape(), rank_of(port, 0));
  const bool is_untyped_float = port.dtype == DataType::Undefined && is_float(literal.dtype());
  Tensor tensor = is_untyped_float ? convert(literal, DataType::Float32) : with_type_of(port, literal);
  if (fits(port, padded)) tensor = tensor.reshaped(padded);
  check_tensor(port, tensor);
  return tensor;
}

int64_t picture_channels(const Port& port) {
  const int64_t rank = rank_of(port, 4);
  const int64_t declared = size_from_end(port, layout_of(port) == Layout::ChannelsLast ? 1 : 3);
  const int64_t channels = rank == 2 ? 1 : declared < 0 ? 3 : declared;
  const DataType dtype = element_type(port);
  if (rank < 2 || !is_channel_count(channels) || port.is_sequence || !(is_float(dtype) || is_integer(dtype)))
    refuse(port, "a picture; give it an .npy file");
  return channels;
}

int64_t affordable_pixels(const Port& port, const FeedOptions& options) {
  const int64_t bytes =
      3 + (options.framing.is_set() ? 0 : picture_channels(port) * size_of(element_type(port)));
  return options.memory_limit / bytes;
}

Tensor adapt_picture(Picture picture, const Port& port, const FeedOptions& options) {
  const int64_t channels = picture_channels(port);
  const DataType dtype = element_type(port);
  const Size size = place(picture.size(), options.framing).framed();
  check_picture_size(size, options.memory_limit / (3 + channels * size_of(dtype)));

  const auto [width, height] = size;
  const int64_t rank = rank_of(port, 4);
  const bool last = rank > 2 && layout_of(port) == Layout::ChannelsLast;
  const Shape shape = with_leading_ones(rank == 2 ? Shape{height, width}
                                        : last    ? Shape{height, width, channels}
                                                  : Shape{channels, height, width},
                                        rank);
  if (!fits(port, shape)) {
    const int64_t wanted_width = size_from_end(port, last ? 2 : 1);
    const int64_t wanted_height = size_from_end(port, last ? 3 : 2);
    const Size wanted{wanted_width < 0 ? width : wanted_width, wanted_height < 0 ? height : wanted_height};
    const std::string got = format("a picture of {}x{}", width, height);
    if (wanted == size) refuse(port, got + "; give it an .npy file");
    refuse(port, got, {"resize", format("{}x{}", wanted.width, wanted.height)});
  }
  picture = with_channels(picture, channels);
  const Levels levels = levels_for(picture, port, options.levels);
  picture = frame(picture, options.framing);
  return picture_to_tensor(picture, dtype, layout_of(port), levels).reshaped(shape);
}

// The samples go along the last axis that may be long. An axis that is declared as a few is the channels'.
Tensor adapt_sound(const Tensor& sound, const Port& port) {
  constexpr int64_t kMostChannels = 8;
  const int64_t frames = sound.shape()[0];
  const int64_t given = sound.shape()[1];
  const std::string got = format("{} in {}", counted(frames, "sample"), counted(given, "channel"));
  if (!is_float(element_type(port)) || port.is_sequence || rank_of(port, 2) == 0)
    refuse(port, "sound, of " + got);

  Shape shape(rank_of(port, 2), 1);
  const auto declared = [&](int64_t axis) { return size_from_end(port, std::ssize(shape) - axis); };
  const auto is_few = [&](int64_t axis) { return declared(axis) >= 1 && declared(axis) <= kMostChannels; };
  int64_t time = std::ssize(shape) - 1;
  while (time > 0 && is_few(time)) --time;
  if (is_few(time)) time = std::ssize(shape) - 1;
  shape[time] = frames;
  int64_t channels = 1;
  bool is_planar = true;
  for (int64_t axis = 0; axis < std::ssize(shape) && channels == 1; ++axis) {
    if (axis == time || !is_few(axis)) continue;
    channels = shape[axis] = declared(axis);
    is_planar = axis < time;
  }
  if (channels != 1 && given != 1 && given != channels) refuse(port, got);
  if (!fits(port, shape))
    refuse(port, got, declared(time) > 0 ? Cure{"chunk", std::to_string(declared(time))} : Cure());
  if (given == 1 && channels == 1) return convert(sound.reshaped(shape), element_type(port));

  Tensor tensor = Tensor::uninitialized(DataType::Float32, shape);
  for (int64_t i = 0; i < frames; ++i) {
    const float* samples = sound.data<float>() + i * given;
    for (int64_t c = 0; c < channels; ++c) {
      tensor.mutable_data<float>()[is_planar ? c * frames + i : i * channels + c] =
          given == channels ? samples[c] : std::accumulate(samples, samples + given, 0.0F) / given;
    }
  }
  return convert(tensor, element_type(port));
}

}  // namespace onnxrun::toolkit
