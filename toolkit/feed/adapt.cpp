#include "toolkit/feed/adapt.h"

#include <algorithm>

#include "core/log.h"
#include "runtime/runner.h"
#include "toolkit/formats/elements.h"

namespace onnxrun::cli {
namespace {

[[noreturn]] void refuse(const Port& port, const std::string& got, const std::string& cure) {
  fail(Fault::Input, "input \"{}\": the model wants {}, but got {}; {}", port.name, describe_type(port), got,
       cure);
}

int64_t rank_of(const Port& port, int64_t if_free) { return port.shape ? std::ssize(*port.shape) : if_free; }

// The declared size of the axis that is `back` from the end, counting from 1; negative if that is free.
int64_t size_from_end(const Port& port, int64_t back) {
  return rank_of(port, 0) >= back ? (port.shape->end() - back)->size : -1;
}

bool is_channel_count(int64_t size) { return size == 1 || size == 3 || size == 4; }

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
    refuse(port, got, "floats are never rounded to integers unasked, so convert them first");
  if (is_integer(tensor.dtype())) {
    const Statistics range = statistics_of(tensor);
    refuse(port, got, format("its values, from {:.0f} to {:.0f}, do not all fit", range.min, range.max));
  }
  return converted;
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
    check_input(port, array);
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
      refuse(port, describe_tensor(given), "for channels last, add --layout nhwc");
    if (fits_after_leaving(Layout::ChannelsFirst))
      refuse(port, describe_tensor(given), "for channels first, add --layout nchw");
    check_input(port, array.reshaped(given.shape));
  }
  array = with_type_of(port, array);
  check_input(port, array);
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
  check_input(port, tensor);
  return tensor;
}

Tensor adapt_picture(Bytes file, const Port& port, const Framing& framing, const Levels& levels,
                     size_t memory_limit) {
  const int64_t rank = rank_of(port, 4);
  const Layout layout = layout_of(port);
  const int64_t declared = size_from_end(port, layout == Layout::ChannelsLast ? 1 : 3);
  const int64_t channels = rank == 2 ? 1 : declared < 0 ? 3 : declared;
  const DataType dtype = port.dtype == DataType::Undefined ? DataType::Float32 : port.dtype;
  if (rank < 2 || !is_channel_count(channels) || port.is_sequence ||
      !(is_float(dtype) || is_integer(dtype))) {
    refuse(port, "a picture", "give it an .npy file");
  }

  const int64_t affordable = memory_limit / (3 + channels * size_of(dtype));
  const bool is_framed = framing.resize || framing.crop;
  const Picture picture =
      frame(read_picture(file, channels, is_framed ? memory_limit / 3 : affordable), framing);
  check_picture_size(picture.size(), affordable);
  const auto [width, height] = picture.size();
  const bool last = rank > 2 && layout == Layout::ChannelsLast;
  const Shape shape = with_leading_ones(rank == 2 ? Shape{height, width}
                                        : last    ? Shape{height, width, channels}
                                                  : Shape{channels, height, width},
                                        rank);
  if (!fits(port, shape)) {
    const int64_t wanted_width = size_from_end(port, last ? 2 : 1);
    const int64_t wanted_height = size_from_end(port, last ? 3 : 2);
    const Size wanted{wanted_width < 0 ? width : wanted_width, wanted_height < 0 ? height : wanted_height};
    refuse(port, format("a picture of {}x{}", width, height),
           wanted == picture.size() ? "give it an .npy file"
                                    : format("add --resize {}x{}, or --crop", wanted.width, wanted.height));
  }
  return picture_to_tensor(picture, dtype, layout, levels).reshaped(shape);
}

}  // namespace onnxrun::cli
