// Resize, and Upsample before it.
#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/limits.h"
#include "ops/op.h"
#include "ops/sampling/interpolation.h"
#include "ops/sampling/resize_axis.h"

namespace onnxrun {
namespace {

using Axes = std::vector<ResizeAxis>;
enum class AspectPolicy { Stretch, NotLarger, NotSmaller };

// The part of a larger resize that a node computes.
struct Region {
  Shape whole_input;
  Ints input_origin;
  Ints output_origin;
  Shape output_shape;

  Range outputs(int64_t axis) const {
    return {output_origin[axis], output_origin[axis] + output_shape[axis]};
  }
  bool operator==(const Region&) const = default;
};

struct ResizeParameters {
  Ints axes;                   // that the scales or sizes are for
  std::optional<Region> band;  // unless the node computes the whole

  bool operator==(const ResizeParameters&) const = default;
};

Region region_of(const OpContext& op, const ResizeParameters& given) {
  return given.band ? *given.band : Region{op.shape(0), Ints(op.rank(0)), Ints(op.rank(0)), {}};
}

Axes unchanged_axes(const Shape& shape, const ResizeMethod& method) {
  Axes axes;
  for (const int64_t size : shape) axes.push_back({method, size, size, static_cast<double>(size)});
  return axes;
}

void set_scales(Axes& axes, const Ints& chosen, const std::vector<double>& scales) {
  require(scales.size() == chosen.size(), "there are {} scales for {} axes", scales.size(), chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) axes[chosen[i]].scale_by(scales[i]);
  // Whatever the scale, PyTorch's linear filter copies an axis that keeps its size, and its nearest an image.
  const auto keeps_size = [](const ResizeAxis& axis) { return axis.output_size == axis.input_size; };
  const bool all_keep_size = std::ranges::all_of(axes, keeps_size);
  for (ResizeAxis& axis : axes) {
    const bool copies = axis.method.filter == ResizeMethod::Filter::Linear
                            ? keeps_size(axis)
                            : axis.method.filter == ResizeMethod::Filter::Nearest && all_keep_size;
    if (copies) axis.length = static_cast<double>(axis.input_size);
  }
}

void set_sizes(Axes& axes, const Ints& chosen, const Ints& sizes, AspectPolicy policy) {
  require(sizes.size() == chosen.size(), "there are {} sizes for {} axes", sizes.size(), chosen.size());
  element_count(sizes);
  const ResizeAxis* tightest = nullptr;
  const auto scale = [](const ResizeAxis& axis) {
    return axis.length / static_cast<double>(axis.input_size);
  };
  for (size_t i = 0; i < chosen.size(); ++i) {
    ResizeAxis& axis = axes[chosen[i]];
    axis.output_size = sizes[i];
    axis.length = static_cast<double>(sizes[i]);
    if (axis.input_size == 0) continue;
    if (tightest == nullptr || (scale(axis) < scale(*tightest)) == (policy == AspectPolicy::NotLarger))
      tightest = &axis;
  }
  if (policy == AspectPolicy::Stretch || tightest == nullptr) return;
  const ResizeAxis model = *tightest;
  for (const int64_t index : chosen) {
    ResizeAxis& axis = axes[index];
    axis.length = static_cast<double>(axis.input_size) * model.length / static_cast<double>(model.input_size);
    require(axis.length <= limits::kElements, "keeping the aspect ratio makes axis {} too long", index);
    axis.output_size = std::llround(axis.length);
  }
}

void set_crop(Axes& axes, const Ints& chosen, const std::vector<double>& roi) {
  require(roi.size() == 2 * chosen.size(), "roi has {} values, but {} axes need a start and an end each",
          roi.size(), chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    axes[chosen[i]].crop_start = roi[i];
    axes[chosen[i]].crop_end = roi[chosen.size() + i];
  }
}

Divider divider_of(const Axes& axes, const Ints& chosen, const Region& region) {
  return [=](int64_t axis, Range rows) -> std::optional<Band> {
    if (axes[axis].method.transform == ResizeMethod::Transform::Crop && !axes[axis].is_unchanged())
      return std::nullopt;
    Region part = region;
    part.output_origin[axis] += rows.begin;
    part.output_shape[axis] = rows.size();
    const Range reach = axes[axis].reach(part.outputs(axis));
    part.input_origin[axis] = reach.begin;
    const int64_t origin = region.input_origin[axis];
    return Band{{{0, axis, {reach.begin - origin, reach.end - origin}}},
                Parameters::of(ResizeParameters{chosen, part})};
  };
}

void resample(OpContext& op, const Axes& axes, const Ints& chosen, Region region, float extrapolation_value) {
  const DataType dtype = op.dtype(0);
  if (region.output_shape.empty()) {
    for (const ResizeAxis& axis : axes) region.output_shape.push_back(axis.output_size);
  }
  const auto inputs = [&](size_t axis) {
    return Range{region.input_origin[axis], region.input_origin[axis] + op.shape(0)[axis]};
  };
  if (element_count(region.output_shape) == 0) return op.output(dtype, region.output_shape);
  require(op.count(0) > 0, "the empty input {} cannot be resized to {}", op.shape(0), region.output_shape);
  if (std::ranges::all_of(axes, &ResizeAxis::is_unchanged)) return op.view(op.shape(0));
  const ResizeMethod::Filter filter = axes[0].method.filter;
  if (filter != ResizeMethod::Filter::Nearest && !Floats::has(dtype)) return interpolate_in_float64(op, true);

  op.output(dtype, region.output_shape);
  op.divisible(divider_of(axes, chosen, region));
  op.any_layout([chosen](const Ints& layout) {
    return Relaid{Parameters::of(ResizeParameters{permute(layout, chosen)})};
  });
  if (op.shapes_only()) return;

  std::vector<kernels::ResampleAxis> tables;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    tables.push_back(axes[axis].tabulate(region.outputs(axis), inputs(axis)));
  Tensor fill = dtype == DataType::String ? Tensor::zeros(dtype, {})
                                          : convert(Tensor::scalar(extrapolation_value), dtype);
  const auto resampler = std::make_shared<const kernels::Resampler>(std::move(tables), std::move(fill));
  op.scratch(resampler->scratch_bytes());
  op.run("resample", [=](const Buffers& io) { resampler->run(io.in(0), io.out(), io.scratch); });
}

// Upsample, and Resize in opset 10, which know no transform but the asymmetric one.
void upsample(OpContext& op) {
  const size_t mode = op.choice("mode", {"nearest", "linear", "bilinear"});
  const auto& given = op.parameters<ResizeParameters>([&] { return ResizeParameters{iota(op.rank(0))}; });
  const Region region = region_of(op, given);
  Axes axes = unchanged_axes(region.whole_input, {.filter = mode == 0 ? ResizeMethod::Filter::Nearest
                                                                      : ResizeMethod::Filter::Linear});
  std::vector<double> scales;
  if (op.opset() < 7) {
    scales = {1, 1, op.attribute<float>("height_scale"), op.attribute<float>("width_scale")};
  } else if (op.opset() < 9) {
    for (const float scale : op.attribute<std::vector<float>>("scales")) scales.push_back(scale);
  } else {
    scales = op.doubles(1);
  }
  set_scales(axes, given.axes, scales);
  resample(op, axes, given.axes, region, 0);
}

void resize(OpContext& op) {
  if (op.opset() < 11) return upsample(op);
  const ResizeMethod method{
      .filter = static_cast<ResizeMethod::Filter>(op.choice("mode", {"nearest", "linear", "cubic"})),
      .transform = static_cast<ResizeMethod::Transform>(
          op.choice("coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                     "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      .rounding = static_cast<ResizeMethod::Rounding>(
          op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .cubic_a = op.attribute("cubic_coeff_a", -0.75F),
      .antialias = op.flag("antialias"),
      .exclude_outside = op.flag("exclude_outside")};
  const auto policy = static_cast<AspectPolicy>(
      op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  const float extrapolation_value = op.attribute("extrapolation_value", 0.0F);
  const auto& parameters = op.parameters<ResizeParameters>(
      [&] { return ResizeParameters{normalize_axes(op.attribute("axes", iota(op.rank(0))), op.rank(0))}; });
  const Ints& chosen = parameters.axes;
  const Region region = region_of(op, parameters);

  const auto given = [&](size_t index) { return op.has_input(index) && op.count(index) > 0; };
  require(given(2) != given(3), "exactly one of the inputs \"scales\" and \"sizes\" must be given");
  Axes axes = unchanged_axes(region.whole_input, method);
  given(2) ? set_scales(axes, chosen, op.doubles(2)) : set_sizes(axes, chosen, op.ints(3), policy);
  if (method.transform == ResizeMethod::Transform::Crop && given(1)) set_crop(axes, chosen, op.doubles(1));
  resample(op, axes, chosen, region, extrapolation_value);
}

const OperatorRows kRows{
    {"Resize", 10, 4, resize, WidensHalves},
    {"Upsample", 1, 2, upsample, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
