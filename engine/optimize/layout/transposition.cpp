#include "optimize/layout/transposition.h"

#include <algorithm>

#include "ops/parameters.h"

namespace onnxrun {
namespace {

const Ints& permutation_of(const Node& transpose) { return transpose.as<TransposeParameters>()->order; }

Operation transpose_by(const Ints& order) { return {"Transpose", TransposeParameters{order}}; }

bool moves_data(const Shape& shape, Ints order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return !std::ranges::is_sorted(order);
}

// The stored value is Transpose(View(source, dims), order).
struct Route {
  ValueId source;
  Dims dims;
  Ints order;
};

Route route_to(const Editor& editor, ValueId id, const Ints& layout) {
  const int64_t missing = std::ssize(layout) - editor.rank(id);
  Route route{id, {}, iota(std::ssize(layout))};
  if (const auto own = layout_of(editor, id)) {
    route.source = editor.producer(id)->inputs[0];
    for (size_t axis = 0; axis < own->size(); ++axis) route.order[missing + axis] = missing + (*own)[axis];
  }
  route.dims = editor.dims(route.source);
  route.dims.insert(route.dims.begin(), missing, 1);
  route.order = permute(route.order, inverse_permutation(layout));
  return route;
}

// Axes that are neighbours both in a value and in its storage, as one axis.
struct Run {
  int64_t stored_position;
  Dim size;
  Ints new_axes;  // those of the reshaped value that it is cut into
};

std::vector<Run> contiguous_runs(const Dims& stored, const Ints& layout) {
  const Shape shape = samples(stored);
  std::vector<Run> runs;
  int64_t previous = -1;
  for (const int64_t axis : layout) {
    if (shape[axis] == 1) continue;
    if (previous < 0 || axis < previous || element_count(shape, previous + 1, axis) != 1)
      runs.push_back({axis, 1});
    runs.back().size = runs.back().size * stored[axis];
    previous = axis;
  }
  return runs;
}

// The order in which these axes are stored, if none of them spans two runs.
std::optional<Ints> stored_order(std::vector<Run> runs, const Dims& dims) {
  const Shape shape = samples(dims);
  Ints order;
  int64_t axis = 0;
  for (; axis < std::ssize(shape) && shape[axis] == 1; ++axis) order.push_back(axis);
  std::vector<Dim> sizes;
  for (Run& run : runs) {
    Dim& size = sizes.emplace_back(1);
    for (; axis < std::ssize(shape) && (size.sample() < run.size.sample() || shape[axis] == 1); ++axis) {
      size = size * dims[axis];
      run.new_axes.push_back(axis);
    }
    if (size.sample() != run.size.sample()) return std::nullopt;
  }
  for (size_t index = 0; index < runs.size(); ++index) alike(sizes[index], runs[index].size);
  std::ranges::sort(runs, {}, &Run::stored_position);
  for (const Run& run : runs) order.insert(order.end(), run.new_axes.begin(), run.new_axes.end());
  return order;
}

}  // namespace

std::optional<Ints> layout_of(const Editor& editor, ValueId id) {
  const Node* transpose = editor.producer(id, "Transpose");
  if (transpose == nullptr || editor.type(id).count() == 0) return std::nullopt;
  return permutation_of(*transpose);
}

bool lies_in(const Editor& editor, ValueId id, const Ints& layout) {
  const Route route = route_to(editor, id, layout);
  return !moves_data(samples(route.dims), route.order);
}

ValueId stored_as(Editor& editor, ValueId id, const Ints& layout) {
  const auto [source, dims, order] = route_to(editor, id, layout);
  if (!moves_data(samples(dims), order)) return editor.reshape(source, permute(dims, order));
  return editor.add(transpose_by(order), {editor.reshape(source, dims)}, editor.type(id).dtype,
                    permute(dims, order));
}

void produce_in(Editor& editor, const Node& current, Node stored, const Ints& layout) {
  const ValueId output = current.outputs[0];
  Value value =
      value_of(editor.type(output).dtype, permute(editor.dims(output), inverse_permutation(layout)));
  value.name = editor.graph().values[output].name;
  value.layout = layout;
  const ValueId result = editor.graph().add_value(std::move(value));
  stored.outputs = {result};
  editor.add(std::move(stored));
  editor.become(transpose_by(layout), {result});
}

bool is_a_reshape(const Editor& editor, const Node& transpose) {
  const TensorType& type = editor.type(transpose.inputs[0]);
  return type.count() != 0 && !moves_data(type.shape, permutation_of(transpose));
}

void merge_transposes(Editor& editor, const Node& transpose) {
  if (editor.type(transpose.inputs[0]).count() == 0) return;
  const Route route = route_to(editor, transpose.inputs[0], inverse_permutation(permutation_of(transpose)));
  if (std::ranges::is_sorted(route.order)) return editor.forward(route.source);
  editor.become(transpose_by(route.order), {route.source});
}

void sink_below_reshape(Editor& editor, const Node& reshape) {
  const std::optional<Ints> layout = layout_of(editor, reshape.inputs[0]);
  if (!layout) return;
  const ValueId source = editor.producer(reshape.inputs[0])->inputs[0];
  const Dims dims = editor.dims(reshape.outputs[0]);
  const std::optional<Ints> order = stored_order(contiguous_runs(editor.dims(source), *layout), dims);
  if (!order) return;
  if (std::ranges::is_sorted(*order)) return editor.forward(source);
  const ValueId stored = editor.reshape(source, permute(dims, *order));
  editor.become(transpose_by(inverse_permutation(*order)), {stored});
}

// Seen from its output, the Transpose sinks below the View and meets the other.
void merge_across_reshape(Editor& editor, const Node& transpose) {
  const Node* reshape = editor.sole_producer(transpose.inputs[0], "View");
  if (reshape == nullptr) return;
  const ValueId earlier = reshape->inputs[0];
  if (!layout_of(editor, earlier) || editor.readers(earlier) != 1) return;
  const Ints backwards = inverse_permutation(permutation_of(transpose));
  const std::optional<Ints> order =
      stored_order(contiguous_runs(editor.dims(transpose.outputs[0]), backwards), editor.dims(earlier));
  if (order) editor.forward(stored_as(editor, earlier, inverse_permutation(*order)));
}

}  // namespace onnxrun
