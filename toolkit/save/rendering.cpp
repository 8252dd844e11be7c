#include "toolkit/save/rendering.h"

#include "toolkit/picture/heat_map.h"
#include "toolkit/picture/painting.h"

namespace onnxrun::toolkit {
namespace {

std::optional<Size> framed_size(const Results& results) {
  return results.picture ? std::optional(results.picture->placement.framed()) : std::nullopt;
}

// Labels must not be mixed. An output of one channel holds them if it is shown as classes, or is made of
// integers wider than a grey level.
std::optional<Filter> filter_for(const Tensor& tensor, int64_t channels, const PictureOptions& options,
                                 const FeedOptions& feed) {
  const bool holds_labels = options.style == PictureStyle::Classes
                                ? channels == 1
                                : !is_float(tensor.dtype()) && (tensor.dtype() != DataType::UInt8 ||
                                                                (channels == 1 && !options.style));
  return holds_labels ? std::nullopt : std::optional(feed.framing.filter);
}

Placement with_padding(Placement placement, Size map) {
  const Size span = span_of(map, placement.framed());
  placement.across.framed = span.width;
  placement.down.framed = span.height;
  return placement;
}

// A matrix may as well be a table, unless it has the proportions of the frame, to within a cell.
bool may_be_map(const Tensor& tensor, Size frame) {
  if (tensor.rank() != 2) return tensor.rank() > 2;
  const Shape& shape = tensor.shape();
  return std::abs(shape[0] * frame.width - shape[1] * frame.height) < std::max(frame.width, frame.height);
}

Picture paint_heat(MapView& map, const Picture* backdrop) {
  std::vector<float> values;
  for (int64_t y = 0; y < map.size().height; ++y)
    std::ranges::copy(map.row(y, 0), std::back_inserter(values));
  return heat_map(values, map.size(), backdrop);
}

}  // namespace

Picture Rendering::rgb() const {
  return holds_classes ? colour_classes(picture, nullptr) : with_channels(picture, 3);
}

Rendering render(const Results& results, const std::string& name, const PictureOptions& options,
                 const FeedOptions& feed) {
  if (options.overlay && results.boxes) return {draw_boxes(results.picture->rgb(), *results.boxes)};
  const Tensor& tensor = result_named(results.values, name);
  const bool as_classes = options.style == PictureStyle::Classes;
  const auto arrangement =
      as_classes ? as_channels(tensor.type(), framed_size(results)) : as_colours(tensor.type());
  if (!arrangement) {
    fail(Fault::Usage, !as_classes && as_channels(tensor.type(), {}) ? Cure{"picture", "classes"} : Cure(),
         "a picture holds one map of 1, 3 or 4 channels, and not {}; write an .npy file", tensor.type());
  }
  MapView map(tensor, *arrangement);
  const std::optional<Filter> filter = filter_for(tensor, map.channels(), options, feed);
  const bool as_heat = map.channels() == 1 && !as_classes && options.style != PictureStyle::Grey;
  if (options.source_size) {
    const Placement& placement = results.picture->placement;
    map.undo(as_heat ? with_padding(placement, map.size()) : placement, filter);
  }
  std::optional<Picture> backdrop;
  if (options.overlay && (as_classes || map.channels() == 1))
    backdrop = options.source_size ? results.picture->rgb() : frame(results.picture->rgb(), feed.framing);

  if (as_classes && !backdrop) return {paint_classes(map), true};
  if (as_classes) {
    if (!options.source_size) map.undo(place(backdrop->size(), {}), filter);
    return {colour_classes(paint_classes(map), &*backdrop)};
  }
  if (as_heat) return {paint_heat(map, backdrop ? &*backdrop : nullptr)};
  // A matte or a mask is not in the levels of the colour picture that it was made from.
  const bool is_matte = map.channels() == 1 && results.picture && results.picture->channels != 1;
  return {paint_levels(map, is_matte ? Levels() : feed.levels, tensor.dtype())};
}

Tensor value_to_save(const Results& results, const std::string& name, const PictureOptions& options,
                     const FeedOptions& feed) {
  const Tensor& tensor = result_named(results.values, name);
  if (!options.source_size || results.boxes || !may_be_map(tensor, results.picture->placement.framed()))
    return tensor;
  const std::optional<Arrangement> arrangement = as_channels(tensor.type(), framed_size(results));
  if (!arrangement || arrangement->size.width == 1 || arrangement->size.height == 1) return tensor;
  check_picture_size(results.picture->placement.source(),
                     feed.memory_limit / (sizeof(double) * arrangement->channels));
  MapView map(tensor, *arrangement);
  map.undo(results.picture->placement, filter_for(tensor, map.channels(), options, feed));
  return map.whole();
}

}  // namespace onnxrun::toolkit
