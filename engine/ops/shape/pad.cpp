// Padding and cropping.
#include <algorithm>
#include <utility>

#include "core/convert.h"
#include "core/system/threads.h"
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

// Some rows of a Pad's result. The axes before `axis` are 1, and `across` pads only those after it.
struct PadBand {
  PadParameters across;
  int64_t axis = 0;
  Ints sources;  // the row of the input for each, or -1 for one of constants

  bool operator==(const PadBand&) const = default;
};

// Along the first axis that is not 1, if that is padded by less than its size at each end.
Divider divider_of(PadParameters given, const Ints& pads, const Shape& input, const Ints& whole_axes) {
  given.pads = pads;
  return [=](int64_t axis, Range rows) -> std::optional<Band> {
    if (std::ranges::count(whole_axes, axis) != 0) return Band{{{0, axis, rows}}};
    const bool leads = element_count(input, 0, axis) == 1 && std::ssize(whole_axes) >= axis &&
                       (axis == 0 || whole_axes[axis - 1] == axis - 1);
    if (!leads || given.mode == PadParameters::Mode::Wrap) return std::nullopt;
    PadBand band{given, axis};
    const size_t index = std::ranges::find(given.axes, axis) - given.axes.begin();
    const int64_t before = std::exchange((*band.across.pads)[index], 0);
    const int64_t after = std::exchange((*band.across.pads)[given.axes.size() + index], 0);
    const int64_t last = input[axis] - 1;
    if (std::min(before, after) < 0 || std::max(before, after) > last) return std::nullopt;

    const bool reflects = given.mode == PadParameters::Mode::Reflect;
    // Rows that are mirrored at the end must still be there by then.
    const int64_t first = std::clamp<int64_t>(rows.begin - before, 0, reflects ? last - after : last);
    int64_t end = first + 1;
    for (int64_t row = rows.begin - before; row < rows.end - before; ++row) {
      const int64_t nearest = std::clamp<int64_t>(row, 0, last);
      const int64_t source = reflects ? 2 * nearest - row : nearest;
      band.sources.push_back(row != nearest && given.mode == PadParameters::Mode::Constant ? -1
                                                                                           : source - first);
      end = std::max(end, source + 1);
    }
    return Band{{{0, axis, {first, end}}}, Parameters::of(std::move(band))};
  };
}

void run_band(OpContext& op, const PadBand& band, Shape input, Shape output, const Ints& before,
              const std::function<const std::byte*(const Buffers&)>& constant) {
  output[band.axis] = std::ssize(band.sources);
  op.output(op.dtype(0), output);
  if (op.shapes_only()) return;
  input[band.axis] = output[band.axis] = 1;
  const int64_t size = size_of(op.dtype(0));
  op.run("pad", [=, padding = Padding(input, output, before, static_cast<PadMode>(band.across.mode), size),
                 source_count = element_count(input), count = element_count(output)](const Buffers& io) {
    parallel_for(std::ssize(band.sources), [&](int64_t row, int) {
      std::byte* const target = io.out() + row * count * size;
      if (band.sources[row] < 0) return kernels::fill(constant(io), size, target, count);
      padding(io.in(0) + band.sources[row] * source_count * size, constant(io), target);
    });
  });
}

void pad(OpContext& op) {
  const auto* band = op.node().as<PadBand>();
  const auto& given =
      band != nullptr ? band->across : op.parameters<PadParameters>([&] { return parse_pad(op); });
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

  const auto constant = [=](const Buffers& io) { return value_is_input ? io.in(2) : fixed_value.data(); };
  if (band != nullptr) return run_band(op, *band, input, output, before, constant);
  if (whole_axes.size() == input.size()) {
    op.view(output);
  } else {
    op.output(dtype, output);
    if (!op.shapes_only()) {
      op.run("pad", [=, padding = Padding(input, output, before, mode, size_of(dtype))](const Buffers& io) {
        padding(io.in(0), constant(io), io.out());
      });
    }
  }
  if (op.shapes_only()) op.divisible(divider_of(given, pads, input, whole_axes));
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

const OperatorRows kRows{{"CenterCropPad", 18, 2, center_crop_pad, Copies}, {"Pad", 1, 4, pad, Copies}};

}  // namespace
}  // namespace onnxrun
