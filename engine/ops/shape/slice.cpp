// Taking tensors apart, and joining them.
#include <algorithm>

#include "core/convert.h"
#include "ops/expansion.h"
#include "ops/parameters.h"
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

Selection select(const Shape& input, const Ints& axes, const Ints& starts, const Ints& ends,
                 const Ints& steps) {
  const size_t count = starts.size();
  require(ends.size() == count && axes.size() == count && steps.size() == count,
          "starts {}, ends {}, axes {} and steps {} must be equally long", starts, ends, axes, steps);

  Selection part{input, strides_of(input), 0, iota(std::ssize(input))};
  for (size_t i = 0; i < count; ++i) {
    const int64_t axis = axes[i];
    const Steps taken = steps_along(input[axis], starts[i], ends[i], steps[i]);
    if (taken.count != input[axis] || steps[i] != 1) std::erase(part.whole_axes, axis);
    part.offset += taken.first * part.strides[axis];
    part.shape[axis] = taken.count;
    if (taken.count > 1) part.strides[axis] *= steps[i];
  }
  return part;
}

SliceParameters parse_slice(OpContext& op) {
  SliceParameters slice;
  if (op.opset() < 10 && op.has_attribute("starts")) slice.starts = op.attribute<Ints>("starts");
  if (op.opset() < 10 && op.has_attribute("ends")) slice.ends = op.attribute<Ints>("ends");
  require((slice.starts || op.has_input(1)) && (slice.ends || op.has_input(2)),
          "starts and ends must both be given");
  const int64_t count = slice.starts ? std::ssize(*slice.starts) : op.count(1);
  require(count <= op.rank(0), "there are {} starts for {} axes", count, op.rank(0));
  slice.axes = normalize_axes(op.ints_moved_to_input("axes", 10, 3).value_or(iota(count)), op.rank(0));
  return slice;
}

void slice(OpContext& op) {
  const auto& slice = op.parameters<SliceParameters>([&] { return parse_slice(op); });
  const Ints steps = op.has_input(4) ? op.ints(4) : Ints(slice.axes.size(), 1);
  const Selection part = select(op.shape(0), slice.axes, slice.starts ? *slice.starts : op.ints(1),
                                slice.ends ? *slice.ends : op.ints(2), steps);
  read_strided(op, "slice", part.shape, part.strides, part.offset);
  op.divisible_along(part.whole_axes, {0});
  if (std::ranges::count(steps, 1) != std::ssize(steps)) return;
  op.any_layout([slice](const Ints& layout) {
    return Relaid{Parameters::of(SliceParameters{permute(layout, slice.axes), slice.starts, slice.ends})};
  });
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
  const ValueId axes = e.ints({axis});
  ValueIds parts;
  for (const Range& range : split_ranges(split_sizes(op, length), length)) {
    parts.push_back(op.wants_output(parts.size())
                        ? e("Slice", {e.input(0), e.ints({range.begin}), e.ints({range.end}), axes})
                        : kNoValue);
  }
  e.finish(parts);
}

void concat(OpContext& op) {
  const int64_t rank = op.rank(0);
  const auto parse = [&] {
    require(op.opset() < 4 || op.has_attribute("axis"), "the attribute \"axis\" is missing");
    return ConcatParameters{op.axis(rank, 1)};
  };
  const int64_t axis = op.parameters<ConcatParameters>(parse).axis;
  std::vector<const TensorType*> parts(op.input_count());
  for (size_t index = 0; index < parts.size(); ++index) parts[index] = &op.type(index);
  TensorType joined = concatenated_type(parts, axis);
  const bool parts_are_contiguous = element_count(joined.shape, 0, axis) == 1;
  op.output(std::move(joined));
  if (std::ranges::none_of(parts, [](const TensorType* part) { return part->count() == 0; })) {
    op.divisible([axis, count = parts.size()](int64_t along, Range rows) -> std::optional<Band> {
      if (along == axis) return std::nullopt;
      Band band;
      for (size_t index = 0; index < count; ++index) band.inputs.push_back({index, along, rows});
      return band;
    });
  }
  op.any_layout([axis](const Ints& layout) { return Relaid{Parameters::of(ConcatParameters{layout[axis]})}; },
                LayoutRule::Wish::FollowsAllInputs);
  if (op.shapes_only()) return;

  kernels::Concatenation join = concatenation(parts, axis);
  if (parts_are_contiguous) {
    op.made_of_inputs({join.offsets().begin(), join.offsets().end()});
  }
  op.run("concat", [join = std::move(join)](const Buffers& io) { join(io.inputs, io.out()); });
}

const OperatorRows kRows{
    {"Concat", 1, kVariadic, concat, Moves},
    {"Slice", 1, 5, slice, Moves},
    {"Split", 1, 2, split, Copies},
};

}  // namespace
}  // namespace onnxrun
