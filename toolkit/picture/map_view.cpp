#include "toolkit/picture/map_view.h"

#include "core/convert.h"

namespace onnxrun::toolkit {
namespace {

// Both ways to read a tensor: with the channels first, and last.
std::vector<Arrangement> arrangements_of(const TensorType& type) {
  Shape shape = type.shape;
  while (shape.size() > 3 && shape.front() == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || type.count() == 0 || type.dtype == DataType::String) return {};
  return {{{shape[2], shape[1]}, shape[0], Layout::ChannelsFirst},
          {{shape[1], shape[0]}, shape[2], Layout::ChannelsLast}};
}

std::vector<Taps<double>> taps_to_source(const AxisPlacement& axis, int64_t cells,
                                         std::optional<Filter> filter) {
  const double cells_in_a_pixel = static_cast<double>(cells) / axis.framed;
  const double step = cells_in_a_pixel * axis.resized / axis.source;
  const double start = cells_in_a_pixel * axis.offset;
  const Range valid{std::max<int64_t>(std::floor(start + 1e-9), 0),
                    std::min<int64_t>(std::ceil(start + step * axis.source - 1e-9), cells)};
  std::vector<Taps<double>> all(axis.source);
  for (int64_t i = 0; i < axis.source; ++i) {
    const double centre = start + (i + 0.5) * step;
    if (centre < 0 || centre >= cells) continue;
    all[i] = filter ? taps_at(centre, step, valid, *filter) : Taps<double>{static_cast<int64_t>(centre), {1}};
  }
  return all;
}

}  // namespace

std::optional<Arrangement> as_colours(const TensorType& type) {
  for (const Arrangement& arrangement : arrangements_of(type)) {
    if (is_channel_count(arrangement.channels)) return arrangement;
  }
  return std::nullopt;
}

std::optional<Arrangement> as_channels(const TensorType& type, std::optional<Size> picture) {
  const std::vector<Arrangement> both = arrangements_of(type);
  if (both.empty()) return std::nullopt;
  const auto unlikeness = [&](const Arrangement& one) {
    const double stretch =
        picture ? 1.0 * one.size.width * picture->height / (one.size.height * picture->width) : 1;
    // Padding and rounding make near misses alike, but the very proportions of the picture settle it.
    const double miss = picture && stretch == 1 ? 0 : std::max(std::abs(std::log(stretch)), 0.1);
    return std::pair(one.channels == 1 ? -1 : miss, one.channels);
  };
  return std::ranges::min(both, {}, unlikeness);
}

MapView::MapView(const Tensor& tensor, const Arrangement& arrangement)
    : type_(tensor.type()),
      values_(convert(tensor.aligned(), DataType::Float32)),
      arrangement_(arrangement),
      mixed_(arrangement.size.width) {}

void MapView::undo(const Placement& placement, std::optional<Filter> filter) {
  columns_ = taps_to_source(placement.across, arrangement_.size.width, filter);
  rows_ = taps_to_source(placement.down, arrangement_.size.height, filter);
  row_.resize(columns_.size());
}

std::span<const float> MapView::row(int64_t y, int64_t channel) {
  const auto [width, height] = arrangement_.size;
  const bool planar = arrangement_.layout == Layout::ChannelsFirst;
  const int64_t stride = planar ? 1 : channels();
  const float* plane = values_.data<float>() + channel * (planar ? width * height : 1);
  if (rows_.empty()) {
    for (int64_t x = 0; x < width; ++x) mixed_[x] = plane[(y * width + x) * stride];
    return mixed_;
  }
  std::ranges::fill(mixed_, 0);
  const float* source = plane + rows_[y].first * width * stride;
  for (const float weight : rows_[y].weights) {
    for (int64_t x = 0; weight != 0 && x < width; ++x) mixed_[x] += weight * source[x * stride];
    source += width * stride;
  }
  for (size_t x = 0; x < row_.size(); ++x) {
    const float* value = mixed_.data() + columns_[x].first;
    double sum = 0;
    for (const double weight : columns_[x].weights) sum += weight * *value++;
    row_[x] = static_cast<float>(sum);
  }
  return row_;
}

Tensor MapView::whole() {
  const auto [width, height] = size();
  const bool planar = arrangement_.layout == Layout::ChannelsFirst;
  const bool is_byte = type_.dtype == DataType::UInt8;  // the one integer type that is ever mixed
  Shape shape = type_.shape;
  std::ranges::copy(Ints{height, width}, shape.end() - (planar ? 2 : 3));
  Tensor all = Tensor::uninitialized(DataType::Float32, shape);
  for (int64_t c = 0; c < channels(); ++c) {
    float* target = all.mutable_data<float>() + c * (planar ? width * height : 1);
    for (int64_t y = 0, at = 0; y < height; ++y) {
      for (const float value : row(y, c))
        target[at++ * (planar ? 1 : channels())] =
            is_byte ? std::clamp<float>(std::round(value), 0, UINT8_MAX) : value;
    }
  }
  return convert(all, type_.dtype);
}

}  // namespace onnxrun::toolkit
