#include "optimize/layout/transposition.h"

#include <algorithm>

namespace onnxrun {
namespace {

Ints permutation_of(const Editor& editor, const Node& transpose) {
  const int64_t rank = editor.rank(transpose.inputs[0]);
  Ints order = transpose.attributes.get("perm", Ints());
  if (!order.empty()) return normalize_axes(order, rank);
  order = iota(rank);
  std::ranges::reverse(order);
  return order;
}

bool moves_data(const Shape& shape, Ints order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return !std::ranges::is_sorted(order);
}

// The stored value is Transpose(Reshape(source, shape), order).
struct Route {
  ValueId source;
  Shape shape;
  Ints order;
};

Route route_to(const Editor& editor, ValueId id, const Ints& layout) {
  const int64_t missing = std::ssize(layout) - editor.rank(id);
  Route route{id, {}, iota(std::ssize(layout))};
  if (const auto own = layout_of(editor, id)) {
    route.source = editor.producer(id)->inputs[0];
    for (size_t axis = 0; axis < own->size(); ++axis) route.order[missing + axis] = missing + (*own)[axis];
  }
  route.shape = editor.shape(route.source);
  route.shape.insert(route.shape.begin(), missing, 1);
  route.order = permute(route.order, inverse_permutation(layout));
  return route;
}

// Axes that are neighbours both in a value and in its storage, as one axis.
struct Run {
  int64_t stored_position;
  int64_t size;
  Ints new_axes;  // those of the reshaped value that it is cut into
};

std::vector<Run> contiguous_runs(const Shape& stored, const Ints& layout) {
  std::vector<Run> runs;
  int64_t previous = -1;
  for (const int64_t axis : layout) {
    if (stored[axis] == 1) continue;
    if (previous < 0 || axis < previous || element_count(stored, previous + 1, axis) != 1)
      runs.push_back({axis, 1});
    runs.back().size *= stored[axis];
    previous = axis;
  }
  return runs;
}

// The order in which the axes of `shape` are stored, if none of them spans two runs.
std::optional<Ints> stored_order(std::vector<Run> runs, const Shape& shape) {
  Ints order;
  int64_t axis = 0;
  for (; axis < std::ssize(shape) && shape[axis] == 1; ++axis) order.push_back(axis);
  for (Run& run : runs) {
    for (int64_t rest = run.size; axis < std::ssize(shape) && (rest > 1 || shape[axis] == 1); ++axis) {
      if (rest % shape[axis] != 0) return std::nullopt;
      rest /= shape[axis];
      run.new_axes.push_back(axis);
    }
  }
  std::ranges::sort(runs, {}, &Run::stored_position);
  for (const Run& run : runs) order.insert(order.end(), run.new_axes.begin(), run.new_axes.end());
  return order;
}

}  // namespace

std::optional<Ints> layout_of(const Editor& editor, ValueId id) {
  const Node* transpose = editor.producer(id, "Transpose");
  if (transpose == nullptr || editor.type(id).count() == 0) return std::nullopt;
  return permutation_of(editor, *transpose);
}

Ints channels_last(int64_t rank) {
  Ints layout = iota(rank);
  std::rotate(layout.begin() + 1, layout.end() - 1, layout.end());
  return layout;
}

bool lies_in(const Editor& editor, ValueId id, const Ints& layout) {
  const Route route = route_to(editor, id, layout);
  return !moves_data(route.shape, route.order);
}

ValueId stored_as(Editor& editor, ValueId id, const Ints& layout) {
  const auto [source, shape, order] = route_to(editor, id, layout);
  if (!moves_data(shape, order)) return editor.reshape(source, permute(shape, order));
  const ValueId reshaped = editor.reshape(source, shape);
  return editor.add("Transpose", {reshaped}, {{"perm", order}},
                    {editor.type(id).dtype, permute(shape, order)});
}

void produce_in(Editor& editor, const Node& current, Node stored, const Ints& layout) {
  Value value = editor.graph().values[current.outputs[0]];
  value.type->shape = permute(value.type->shape, inverse_permutation(layout));
  value.layout = layout;
  const ValueId result = editor.graph().add_value(std::move(value));
  stored.outputs = {result};
  editor.add(std::move(stored));
  editor.become("Transpose", {result}, {{"perm", layout}});
}

bool is_a_reshape(const Editor& editor, const Node& transpose) {
  const TensorType& type = editor.type(transpose.inputs[0]);
  return type.count() != 0 && !moves_data(type.shape, permutation_of(editor, transpose));
}

void merge_transposes(Editor& editor, const Node& transpose) {
  if (editor.type(transpose.inputs[0]).count() == 0) return;
  const Route route =
      route_to(editor, transpose.inputs[0], inverse_permutation(permutation_of(editor, transpose)));
  if (std::ranges::is_sorted(route.order)) return editor.forward(route.source);
  editor.become("Transpose", {route.source}, {{"perm", route.order}});
}

void sink_below_reshape(Editor& editor, const Node& reshape) {
  const std::optional<Ints> layout = layout_of(editor, reshape.inputs[0]);
  if (!layout) return;
  const ValueId source = editor.producer(reshape.inputs[0])->inputs[0];
  const Shape shape = editor.shape(reshape.outputs[0]);
  const std::optional<Ints> order = stored_order(contiguous_runs(editor.shape(source), *layout), shape);
  if (!order) return;
  if (std::ranges::is_sorted(*order)) return editor.forward(source);
  const ValueId stored = editor.reshape(source, permute(shape, *order));
  editor.become("Transpose", {stored}, {{"perm", inverse_permutation(*order)}});
}

// Seen from its output, the Transpose sinks below the Reshape and meets the other.
void merge_across_reshape(Editor& editor, const Node& transpose) {
  const Node* reshape = editor.sole_producer(transpose.inputs[0], "Reshape");
  if (reshape == nullptr) return;
  const ValueId earlier = reshape->inputs[0];
  if (!layout_of(editor, earlier) || editor.readers(earlier) != 1) return;
  const Ints backwards = inverse_permutation(permutation_of(editor, transpose));
  const std::optional<Ints> order =
      stored_order(contiguous_runs(editor.shape(transpose.outputs[0]), backwards), editor.shape(earlier));
  if (order) editor.forward(stored_as(editor, earlier, inverse_permutation(*order)));
}

}  // namespace onnxrun
