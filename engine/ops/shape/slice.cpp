// Taking tensors apart, and joining them.
#include <algorithm>
#include <array>

#include "core/convert.h"
#include "ops/expansion.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

struct Steps {
  int64_t first = 0;
  int64_t count = 0;
};

Steps steps_along(int64_t length, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step may not be 0");
  if (length == 0) return {};
  const bool forward = step > 0;
  if (!forward && (end == INT64_MAX || end == INT32_MAX)) end = INT64_MIN;  // tf2onnx's "to the end"
  const int64_t highest = forward ? length : length - 1;
  start = std::clamp<int64_t>(start < 0 ? start + length : start, 0, highest);
  end = std::clamp<int64_t>(end < 0 ? end + length : end, forward ? 0 : -1, highest);
  const int64_t distance = std::max<int64_t>(forward ? end - start : start - end, 0);
  return {start, ceil_div(distance, std::abs(std::max(step, -length)))};
}

// A slice as strides through the whole.
struct Selection {
  Shape shape;
  Ints strides;
  int64_t offset = 0;
  Ints whole_axes;
};

// `bounds` gives the starts, the ends, the axes or the steps by the position of their input.
Selection select(const Shape& input, const std::function<std::optional<Ints>(size_t)>& bounds) {
  const std::optional<Ints> starts = bounds(1);
  const std::optional<Ints> ends = bounds(2);
  require(starts && ends, "starts and ends must both be given");
  const size_t count = starts->size();
  const Ints axes = normalize_axes(bounds(3).value_or(iota(count)), std::ssize(input));
  const Ints steps = bounds(4).value_or(Ints(count, 1));
  require(ends->size() == count && axes.size() == count && steps.size() == count,
          "starts {}, ends {}, axes {} and steps {} must be equally long", *starts, *ends, axes, steps);

  Selection part{input, strides_of(input), 0, iota(std::ssize(input))};
  for (size_t i = 0; i < count; ++i) {
    const int64_t axis = axes[i];
    const Steps taken = steps_along(input[axis], (*starts)[i], (*ends)[i], steps[i]);
    if (taken.count != input[axis] || steps[i] != 1) std::erase(part.whole_axes, axis);
    part.offset += taken.first * part.strides[axis];
    part.shape[axis] = taken.count;
    if (taken.count > 1) part.strides[axis] *= steps[i];
  }
  return part;
}

// The body of a loop would otherwise be planned anew for the bounds of each trip.
void slice_at_run_time(OpContext& op) {
  require(op.output_count() == 1, "the node has {} outputs, but the operator gives 1", op.output_count());
  op.evaluate([shape = op.shape(0)](const Tensors& inputs) -> Tensors {
    const Selection part = select(shape, [&](size_t index) -> std::optional<Ints> {
      if (index >= inputs.size() || inputs[index].kind() == Kind::None) return std::nullopt;
      require(inputs[index].kind() == Kind::Tensor && is_integer(inputs[index].dtype()),
              "input {} must hold integers, but is {}", index, inputs[index].type());
      return values_as<int64_t>(inputs[index]);
    });
    return {read_strided(inputs[0], part.shape, part.strides, part.offset)};
  });
}

void slice(OpContext& op) {
  if (op.flag("in_loop") && op.has_input(1) && !(op.is_constant(1) && op.is_constant(2)))
    return slice_at_run_time(op);
  const Selection part = select(op.shape(0), [&](size_t index) {
    constexpr std::array kNames{"starts", "ends", "axes", "steps"};
    return op.ints_moved_to_input(kNames[index - 1], index < 4 ? 10 : 1, index);
  });
  read_strided(op, "slice", part.shape, part.strides, part.offset);
  op.divisible_along(part.whole_axes, {0});
}

Ints split_sizes(OpContext& op, int64_t length) {
  const int64_t parts = op.output_count();
  const int64_t stated_parts = op.attribute("num_outputs", parts);
  require(parts > 0 && stated_parts == parts, "num_outputs is {}, but the node has {} outputs", stated_parts,
          parts);
  // In opset 1 the input has the data's own type.
  const bool in_floats = op.opset() == 1 && op.has_input(1);
  Ints sizes =
      in_floats ? values_as<int64_t>(op.value(1)) : op.ints_moved_to_input("split", 13, 1).value_or(Ints());
  if (sizes.empty()) {
    require(op.opset() >= 18 || length % parts == 0, "an axis of {} does not split into {} equal parts",
            length, parts);
    for (int64_t rest = length; std::ssize(sizes) < parts; rest -= sizes.back()) {
      sizes.push_back(std::min(rest, ceil_div(length, parts)));
    }
  }
  require(std::ssize(sizes) == parts, "split is {}, but the node has {} outputs", sizes, parts);
  return sizes;
}

// As separate slices, each part can be a view, and one that nothing reads costs nothing.
void split(OpContext& op) {
  const int64_t axis = op.axis(op.rank(0), 0);
  const int64_t length = op.shape(0)[axis];
  Expansion e(op);
  ValueIds parts;
  for (const Range& range : split_ranges(split_sizes(op, length), length)) {
    const Attributes bounds{{"starts", Ints{range.begin}}, {"ends", Ints{range.end}}, {"axes", Ints{axis}}};
    parts.push_back(op.wants_output(parts.size()) ? e("Slice", {e.input(0)}, bounds, 1) : kNoValue);
  }
  e.finish(parts);
}

void concat(OpContext& op) {
  const int64_t rank = op.rank(0);
  require(op.opset() < 4 || op.has_attribute("axis"), "the attribute \"axis\" is missing");
  const int64_t axis = op.axis(rank, 1);
  std::vector<TensorType> parts;
  std::vector<size_t> inputs;
  for (size_t index = 0; index < op.input_count(); ++index) {
    parts.push_back(op.type(index));
    inputs.push_back(index);
  }
  op.output(concatenated_type(parts, axis));
  op.divisible_along(without_axis(iota(rank), axis), inputs);

  const kernels::Concatenation join = concatenation(parts, axis);
  if (element_count(op.shape(0), 0, axis) == 1) {
    op.made_of_inputs({join.offsets().begin(), join.offsets().end()});
  }
  op.run("concat", [join](const Buffers& io) { join(io.inputs, io.out()); });
}

const OperatorRows kRows{
    {"Concat", 1, kVariadic, concat},
    {"Slice", 1, 5, slice},
    {"Split", 1, 2, split},
};

}  // namespace
}  // namespace onnxrun
