#include "ops/sampling/resize_axis.h"

#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "kernels/sample/cubic.h"

namespace onnxrun {

using Filter = ResizeMethod::Filter;
using Rounding = ResizeMethod::Rounding;
using Transform = ResizeMethod::Transform;

void ResizeAxis::scale_by(double scale) {
  const auto size = static_cast<double>(input_size);
  length = size * scale;
  require(scale > 0 && length <= limits::kElements, "an axis of {} cannot be scaled by {}", input_size,
          scale);
  // 0.7 is a little less in float32, but whoever wrote it wants 7 out of 10. Where even the float32 product
  // falls short of the whole number, other engines round down, and the rest of the model relies on that.
  const double whole = std::round(length);
  if (input_size > 0 && static_cast<float>(whole / size) == scale && static_cast<float>(length) >= whole)
    length = whole;
  output_size = static_cast<int64_t>(length);
}

bool ResizeAxis::is_unchanged() const {
  return output_size == input_size && length == static_cast<double>(input_size) && crop_start == 0 &&
         crop_end == 1;
}

// Multiplying before dividing keeps whole and half coordinates exact, which decides how they round.
double ResizeAxis::coordinate(int64_t output) const {
  const auto x = static_cast<double>(output);
  const auto size = static_cast<double>(input_size);
  const double centre = (x + 0.5) * size / length;
  switch (method.transform) {
    case Transform::HalfPixel:
      return centre - 0.5;
    case Transform::HalfPixelSymmetric:
      return size / 2 * (1 - static_cast<double>(output_size) / length) + centre - 0.5;
    case Transform::PytorchHalfPixel:
      return output_size > 1 ? centre - 0.5 : 0;
    case Transform::AlignCorners:
      return output_size > 1 ? x * (size - 1) / static_cast<double>(output_size - 1) : 0;
    case Transform::Asymmetric:
      return x * size / length;
    case Transform::TfHalfPixel:
      return centre;
    case Transform::Crop:
      break;
  }
  if (output_size == 1) return (crop_start + crop_end) * (size - 1) / 2;
  return crop_start * (size - 1) +
         x * (crop_end - crop_start) * (size - 1) / static_cast<double>(output_size - 1);
}

double ResizeAxis::stretch() const {
  return method.antialias ? std::max(1.0, static_cast<double>(input_size) / length) : 1;
}

double ResizeAxis::radius() const { return (method.filter == Filter::Cubic ? 2 : 1) * stretch(); }

int64_t ResizeAxis::taps() const {
  return method.filter == Filter::Nearest ? 1 : static_cast<int64_t>(std::ceil(2 * radius()));
}

int64_t ResizeAxis::nearest(double coordinate) const {
  // A scale that is no ratio of the sizes is known only to float32's precision, and so are the coordinates.
  if (length != std::floor(length)) coordinate = static_cast<float>(coordinate);
  switch (method.rounding) {
    case Rounding::PreferFloor:
      return static_cast<int64_t>(std::ceil(coordinate - 0.5));
    case Rounding::PreferCeil:
      return static_cast<int64_t>(std::floor(coordinate + 0.5));
    case Rounding::Floor:
      return static_cast<int64_t>(std::floor(coordinate));
    case Rounding::Ceil:
      return static_cast<int64_t>(std::ceil(coordinate));
    case Rounding::FloorIfEnlarging:
      break;
  }
  return static_cast<int64_t>(output_size < input_size ? std::ceil(coordinate) : std::floor(coordinate));
}

// The positions under the filter, some of which may lie outside the axis.
Range ResizeAxis::support(double coordinate) const {
  if (method.filter == Filter::Nearest) return {nearest(coordinate), nearest(coordinate) + 1};
  const int64_t begin = static_cast<int64_t>(std::floor(coordinate - radius())) + 1;
  return {begin, std::min(begin + taps(), static_cast<int64_t>(std::ceil(coordinate + radius())))};
}

Range ResizeAxis::clamp(Range positions) const {
  return {std::clamp<int64_t>(positions.begin, 0, input_size - 1),
          std::clamp<int64_t>(positions.end, 1, input_size)};
}

Range ResizeAxis::reach(Range outputs) const {
  if (is_unchanged()) return outputs;
  if (method.transform == Transform::Crop) return {0, input_size};
  return clamp({support(coordinate(outputs.begin)).begin, support(coordinate(outputs.end - 1)).end});
}

// Adds to `weights` those of the positions that it returns. Positions beyond an edge count for the edge.
Range ResizeAxis::weigh(double coordinate, double* weights) const {
  const Range positions = support(coordinate);
  const Range sources = clamp(positions);
  if (sources.size() == 1) {
    weights[0] = 1;
    return sources;
  }
  double total = 0;
  for (int64_t position = positions.begin; position < positions.end; ++position) {
    const int64_t source = std::clamp(position, sources.begin, sources.end - 1);
    if (method.exclude_outside && source != position) continue;
    const double distance = std::abs(static_cast<double>(position) - coordinate) / stretch();
    const double weight =
        method.filter == Filter::Cubic ? kernels::cubic_weight(distance, method.cubic_a) : 1 - distance;
    weights[source - sources.begin] += weight;
    total += weight;
  }
  for (int64_t tap = 0; tap < sources.size(); ++tap) weights[tap] /= total != 0 ? total : 1;
  return sources;
}

kernels::ResampleAxis ResizeAxis::tabulate(Range outputs, Range inputs) const {
  kernels::ResampleAxis table{.input_size = inputs.size()};
  if (is_unchanged()) return table;
  table.taps = std::min(inputs.size(), taps());
  table.sources.resize(outputs.size());
  table.weights.resize(checked_mul(outputs.size(), table.taps));
  for (int64_t index = 0; index < outputs.size(); ++index) {
    const double x = coordinate(outputs.begin + index);
    const bool inside = x >= 0 && x <= static_cast<double>(input_size - 1);
    if (method.transform == Transform::Crop && !inside) continue;
    const Range sources = weigh(x, &table.weights[index * table.taps]);
    table.sources[index] = {sources.begin - inputs.begin, sources.end - inputs.begin};
  }
  return table;
}

}  // namespace onnxrun
