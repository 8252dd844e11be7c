// Padding and cropping.
#include "core/convert.h"
#include "kernels/copy/padding.h"
#include "ops/expansion.h"
#include "ops/parameters.h"

namespace onnxrun {
namespace {

using kernels::Padding;
using kernels::PadMode;

PadParameters parse_pad(OpContext& op) {
  PadParameters pad{
      static_cast<PadParameters::Mode>(op.choice("mode", {"constant", "reflect", "edge", "wrap"})),
      op.has_input(3) ? normalize_axes(op.ints(3), op.rank(0)) : iota(op.rank(0))};
  const char* name = op.opset() == 1 ? "paddings" : "pads";
  if (op.opset() < 11 && op.has_attribute(name)) pad.pads = op.attribute<Ints>(name);
  if (op.opset() < 11) pad.value = op.attribute("value", 0.0F);
  require(pad.pads || op.has_input(1), "the pads are missing");
  return pad;
}

void pad(OpContext& op) {
  const auto& given = op.parameters<PadParameters>([&] { return parse_pad(op); });
  const auto mode = static_cast<PadMode>(given.mode);
  const Ints& axes = given.axes;
  const Ints pads = given.pads ? *given.pads : op.ints(1);
  const auto [dtype, input, kind] = op.type(0);
  require(pads.size() == 2 * axes.size(), "the pads are {}, but {} axes need {} numbers", pads, axes.size(),
          2 * axes.size());

  const Tensor fixed_value =
      given.value != 0 ? convert(Tensor::scalar(given.value), dtype) : Tensor::zeros(dtype, {});
  const bool value_is_input = op.has_input(2) && op.count(2) != 0;
  if (value_is_input) {
    require(op.count(2) == 1 && op.dtype(2) == dtype, "constant_value must be a single {}, but is {}", dtype,
            op.type(2));
  }

  Shape output = input;
  Ints before(input.size(), 0);
  Ints whole_axes = iota(op.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t after = pads[axes.size() + i];
    before[axis] = pads[i];
    output[axis] = checked_add(checked_add(input[axis], before[axis]), after);
    require(output[axis] >= 0, "the pads {} crop more than the whole of {}", pads, input);
    require(mode == PadMode::Constant || output[axis] == 0 ||
                Padding::interior(input[axis], output[axis], before[axis]).size() > 0,
            "the pads {} leave nothing of axis {} of {} to pad with", pads, axis, input);
    if (before[axis] != 0 || after != 0) std::erase(whole_axes, axis);
  }

  if (whole_axes.size() == input.size()) {
    op.view(output);
  } else {
    op.output(dtype, output);
    if (!op.shapes_only()) {
      op.run("pad", [=, padding = Padding(input, output, before, mode, size_of(dtype))](const Buffers& io) {
        padding(io.in(0), value_is_input ? io.in(2) : fixed_value.data(), io.out());
      });
    }
  }
  op.divisible_along(whole_axes, {0});
  op.any_layout([given](const Ints& layout) {
    return Relaid{
        Parameters::of(PadParameters{given.mode, permute(layout, given.axes), given.pads, given.value})};
  });
}

void center_crop_pad(OpContext& op) {
  const Ints axes = normalize_axes(op.attribute("axes", iota(op.rank(0))), op.rank(0));
  const Shape sizes = op.ints(1);
  require(sizes.size() == axes.size(), "the shape is {}, but there are {} axes", sizes, axes.size());
  element_count(sizes);  // refuses negative and huge sizes
  Ints pads(2 * axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t change = sizes[i] - op.shape(0)[axes[i]];
    pads[i] = change / 2;
    pads[axes.size() + i] = change - pads[i];
  }
  Expansion e(op);
  e.finish({e("Pad", {e.input(0), e.ints(pads), kNoValue, e.ints(axes)})});
}

const OperatorRows kRows{{"CenterCropPad", 18, 2, center_crop_pad}, {"Pad", 1, 4, pad}};

}  // namespace
}  // namespace onnxrun
