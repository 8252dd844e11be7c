// Convolutions are made to work channels-last, between two transposes. Each transpose then sinks below the
// nodes that can work in any order of axes, until it meets its inverse or a node that cannot. So a network
// changes layout at its edges only, and the transposes that a model has of its own go the same way.
#include <algorithm>
#include <array>
#include <map>

#include "ops/table.h"
#include "optimize/layout/transposition.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

bool is_image(const Editor& editor, ValueId id) {
  return editor.is_float32(id) && editor.rank(id) >= 3 && editor.rank(id) <= 5;
}

// Runs `stored`, a copy of the node, with its first input and its output in that layout.
void run_in(Editor& editor, const Node& node, Node stored, const Ints& layout) {
  stored.inputs[0] = stored_as(editor, node.inputs[0], layout);
  produce_in(editor, node, std::move(stored), layout);
}

void run_channels_last(Editor& editor, const Node& node, const std::string& op) {
  run_in(editor, node, {op, node.inputs, {}, node.attributes}, channels_last(editor.rank(node.inputs[0])));
}

void convolution(Editor& editor, const Node& node) {
  const Graph& graph = editor.graph();
  if (!is_image(editor, node.inputs[0]) || graph.constant(node.inputs[1]) == nullptr) return;
  const ValueId bias = node.input(2);
  const Shape channels{editor.shape(node.outputs[0])[1]};
  if (bias != kNoValue && (graph.constant(bias) == nullptr || editor.shape(bias) != channels)) return;
  // oneDNN has far better kernels for depthwise filters in three dimensions, and for several to a channel.
  const Shape& weights = editor.shape(node.inputs[1]);
  const int64_t groups = node.attributes.get("group", int64_t{1});
  if (node.op == "Conv" && groups > 1 && weights[1] == 1 &&
      (weights.size() == 5 || (weights.size() == 4 && weights[0] > groups && weights[0] < 8 * groups)))
    return;
  run_channels_last(editor, node, "Fused" + node.op);
}

void pool(Editor& editor, const Node& node) {
  const ValueId x = node.inputs[0];
  if (!is_image(editor, x) || !layout_of(editor, x) || !lies_in(editor, x, channels_last(editor.rank(x))))
    return;
  run_channels_last(editor, node, "ChannelsLast" + node.op);
}

void col2im(Editor& editor, const Node& node) {
  const ValueId columns = node.inputs[0];
  if (!is_image(editor, node.outputs[0]) || layout_of(editor, columns) != channels_last(3)) return;
  Node stored{"ChannelsLastCol2Im", node.inputs, {}, node.attributes};
  stored.inputs[0] = stored_as(editor, columns, channels_last(3));
  produce_in(editor, node, std::move(stored), channels_last(editor.rank(node.outputs[0])));
}

// Of the layouts of the inputs that hold at least `least` elements, the one that leaves the least to
// transpose.
std::optional<Ints> common_layout(const Editor& editor, const Node& node, int64_t least) {
  const int64_t rank = editor.rank(node.outputs[0]);
  const auto cost = [&](const Ints& layout) {
    int64_t moved = 0;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && !lies_in(editor, id, layout)) moved += editor.type(id).count();
    }
    return moved;
  };
  std::map<Ints, int64_t> costs;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    if (editor.rank(id) > rank || editor.type(id).count() == 0) return std::nullopt;
    const std::optional<Ints> layout = layout_of(editor, id);
    if (layout && editor.rank(id) == rank && editor.type(id).count() >= least && !costs.contains(*layout)) {
      costs[*layout] = cost(*layout);
    }
  }
  const auto best = std::ranges::min_element(costs, {}, [](const auto& entry) { return entry.second; });
  if (best == costs.end() || best->second > cost(iota(rank))) return std::nullopt;
  return best->first;
}

void run_all_in(Editor& editor, const Node& node, Node stored, const Ints& layout) {
  for (ValueId& id : stored.inputs) {
    if (id != kNoValue && editor.rank(id) > 0) id = stored_as(editor, id, layout);
  }
  produce_in(editor, node, std::move(stored), layout);
}

void elementwise(Editor& editor, const Node& node) {
  constexpr int kNumpyBroadcasting = 7;
  if (node.opset < kNumpyBroadcasting && node.inputs.size() > 1) return;
  const auto layout = common_layout(editor, node, editor.type(node.outputs[0]).count());
  if (!layout) return;
  // Clip's bounds are single values, not operands.
  if (node.op == "Clip") return run_in(editor, node, node, *layout);
  run_all_in(editor, node, node, *layout);
}

Node with_axis_in(Node node, const Ints& layout, int64_t default_axis) {
  node.attributes.set("axis",
                      layout[normalize_axis(node.attributes.get("axis", default_axis), std::ssize(layout))]);
  return node;
}

void concat(Editor& editor, const Node& node) {
  if (const auto layout = common_layout(editor, node, 1))
    run_all_in(editor, node, with_axis_in(node, *layout, 1), *layout);
}

Ints axes_in(const Ints& axes, const Ints& layout) {
  return permute(layout, normalize_axes(axes, std::ssize(layout)));
}

// For a constant that lists something for each axis, once or twice over.
ValueId per_axis_in(Editor& editor, ValueId id, const Ints& layout) {
  if (id == kNoValue || editor.type(id).count() == 0) return id;
  const Tensor list = *editor.graph().constant(id);
  Tensor result = list.clone();
  const int64_t size = size_of(list.dtype());
  const int64_t rank = std::ssize(layout);
  for (int64_t index = 0; index < list.count(); ++index) {
    const int64_t target = index - index % rank + layout[index % rank];
    std::memcpy(result.mutable_data() + target * size, list.data() + index * size, size);
  }
  return editor.graph().add_constant(result);
}

bool lists_per_axis(const Editor& editor, ValueId id, const Ints& layout) {
  if (id == kNoValue || editor.type(id).count() == 0) return true;
  return editor.graph().constant(id) != nullptr && editor.type(id).count() % std::ssize(layout) == 0;
}

// The rules below are for nodes whose first input lies in `layout`.

void resize(Editor& editor, const Node& node, const Ints& layout) {
  Node stored = node;
  if (const Ints axes = node.attributes.get("axes", Ints()); !axes.empty()) {
    stored.attributes.set("axes", axes_in(axes, layout));
  } else {
    if (node.inputs.size() == 1) return;
    for (size_t index = 1; index < node.inputs.size(); ++index) {
      if (!lists_per_axis(editor, node.inputs[index], layout)) return;
      stored.inputs[index] = per_axis_in(editor, node.inputs[index], layout);
    }
  }
  run_in(editor, node, std::move(stored), layout);
}

void pad(Editor& editor, const Node& node, const Ints& layout) {
  if (node.input(1) == kNoValue || node.input(3) != kNoValue ||
      !lists_per_axis(editor, node.inputs[1], layout))
    return;
  Node stored = node;
  stored.inputs[1] = per_axis_in(editor, node.inputs[1], layout);
  run_in(editor, node, std::move(stored), layout);
}

void slice(Editor& editor, const Node& node, const Ints& layout) {
  if (!node.attributes.has("axes")) return;
  Node stored = node;
  stored.attributes.set("axes", axes_in(node.attributes.get<Ints>("axes"), layout));
  run_in(editor, node, std::move(stored), layout);
}

void softmax(Editor& editor, const Node& node, const Ints& layout) {
  constexpr int kOneAxis = 13;
  if (node.opset >= kOneAxis) run_in(editor, node, with_axis_in(node, layout, -1), layout);
}

void quantisation(Editor& editor, const Node& node, const Ints& layout) {
  if (editor.rank(node.inputs[1]) <= 1 && editor.type(node.inputs[1]).count() == 1)
    run_in(editor, node, node, layout);
}

void linear(Editor& editor, const Node& node, const Ints& layout) {
  if (layout.back() == std::ssize(layout) - 1 && node.input(3) == kNoValue)
    run_in(editor, node, node, layout);
}

// The reduced axes are kept, and dropped afterwards if they should be.
void reduce_over(Editor& editor, const Node& node, const std::string& op, const Ints& axes,
                 const Ints& layout) {
  if (axes.empty() || !editor.is_float32(node.inputs[0])) return;
  constexpr int kAxesAsAttribute = 11;
  const ValueId stored = stored_as(editor, node.inputs[0], layout);
  TensorType type = editor.type(stored);
  for (const int64_t axis : axes_in(axes, layout)) type.shape[axis] = 1;
  const ValueId reduced = editor.add(op, {stored}, {{"axes", axes_in(axes, layout)}}, type, kAxesAsAttribute);
  type.shape = permute(type.shape, layout);
  const ValueId restored = editor.add("Transpose", {reduced}, {{"perm", layout}}, type);
  if (type.shape == editor.shape(node.outputs[0])) return editor.forward(restored);
  editor.become("Reshape", {restored}, {{"shape", editor.shape(node.outputs[0])}}, {}, 1);
  sink_below_reshape(editor, node);
}

void reduce(Editor& editor, const Node& node, const Ints& layout) {
  reduce_over(editor, node, node.op, listed_ints(editor.graph(), node, "axes", 1), layout);
}

void global_pool(Editor& editor, const Node& node, const Ints& layout) {
  Ints axes = iota(std::ssize(layout));
  std::erase_if(axes, [](int64_t axis) { return axis < 2; });
  reduce_over(editor, node, node.op == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean", axes, layout);
}

// Heads are read through strides, where that leaves the kernel whole vectors to read.
void attention(Editor& editor, const Node& node) {
  constexpr std::array kNames = {"q_perm", "k_perm", "v_perm"};
  if (node.attributes.has("out_perm")) return;
  Node stored = node;
  const int64_t last = editor.rank(node.outputs[0]) - 1;
  for (size_t index = 0; index < kNames.size(); ++index) {
    const std::optional<Ints> layout = layout_of(editor, node.inputs[index]);
    if (!layout || node.attributes.has(kNames[index])) continue;
    if ((*layout)[last] != last && (index != 1 || (*layout)[last - 1] != last)) continue;
    stored.inputs[index] = stored_as(editor, node.inputs[index], *layout);
    stored.attributes.set(kNames[index], *layout);
  }
  const Ints layout = stored.attributes.get("q_perm", Ints());
  if (layout.empty() || layout.back() != last)
    return editor.become(stored.op, stored.inputs, stored.attributes);
  stored.attributes.set("out_perm", layout);
  produce_in(editor, node, std::move(stored), layout);
}

using Rule = void (*)(Editor&, const Node&);
using SinkingRule = void (*)(Editor&, const Node&, const Ints&);

const std::map<std::string_view, Rule> kRules{
    {"AveragePool", pool},
    {"Col2Im", col2im},
    {"Concat", concat},
    {"Conv", convolution},
    {"ConvTranspose", convolution},
    {"FusedAttention", attention},
    {"MaxPool", pool},
    {"Reshape", sink_below_reshape},
    {"Transpose", merge_transposes},
};

const std::map<std::string_view, SinkingRule> kSinkingRules{
    {"DequantizeLinear", quantisation},
    {"GlobalAveragePool", global_pool},
    {"GlobalMaxPool", global_pool},
    {"Linear", linear},
    {"LogSoftmax", softmax},
    {"Pad", pad},
    {"QuantizeLinear", quantisation},
    {"ReduceMax", reduce},
    {"ReduceMean", reduce},
    {"ReduceSum", reduce},
    {"Resize", resize},
    {"Slice", slice},
    {"Softmax", softmax},
    {"Upsample", resize},
};

}  // namespace

void choose_layouts(Graph& graph) {
  Editor::apply(graph, [](Editor& editor, Node& node) {
    if (node.outputs.size() != 1 || editor.type(node.outputs[0]).count() == 0) return;
    if (const auto rule = kRules.find(node.op); rule != kRules.end()) return rule->second(editor, node);
    if (operator_of(node).is(Elementwise)) return elementwise(editor, node);
    const auto rule = kSinkingRules.find(node.op);
    const std::optional<Ints> layout = layout_of(editor, node.input(0));
    if (rule != kSinkingRules.end() && layout) rule->second(editor, node, *layout);
  });
  // A transpose that moves nothing has served its purpose as a record of where the axes went.
  Editor::apply(graph, [](Editor& editor, Node& node) {
    if (node.op != "Transpose") return;
    if (is_a_reshape(editor, node)) return editor.forward(node.inputs[0]);
    merge_across_reshape(editor, node);
  });
}

}  // namespace onnxrun
