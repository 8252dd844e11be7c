#include "graph/graph.h"

#include <algorithm>

namespace onnxrun {

std::string describe(const Node& node) {
  if (node.origins.empty()) return format("node ({})", node.op);
  return format("node \"{}\" ({})", node.origins.front(), node.op);
}

bool same_operation(const Node& a, const Node& b) {
  const auto is_given = [](ValueId id) { return id != kNoValue; };
  return a.op == b.op && a.opset == b.opset && a.parameters == b.parameters &&
         std::ranges::equal(a.inputs, b.inputs, {}, is_given, is_given) &&
         std::ranges::equal(a.outputs, b.outputs, {}, is_given, is_given) &&
         std::ranges::equal(a.attributes, b.attributes, [](const Attribute& left, const Attribute& right) {
           return left.name == right.name && left.value == right.value;
         });
}

ValueId Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_constant(Tensor tensor) {
  TensorType tensor_type = tensor.type();
  return add_value({.type = std::move(tensor_type), .constant = std::move(tensor)});
}

ValueId Graph::add_node(std::string op, ValueIds node_inputs, Attributes attributes, int opset) {
  const ValueId output = add_value();
  nodes.push_back({std::move(op), std::move(node_inputs), {output}, std::move(attributes), opset});
  return output;
}

Graph excerpt(const Graph& graph, Node node) {
  Graph part;
  for (ValueIds* ids : {&node.inputs, &node.outputs}) {
    for (ValueId& id : *ids) {
      const ValueId own = part.add_value(id != kNoValue ? graph.values[id] : Value());
      if (id != kNoValue) id = own;
    }
  }
  part.nodes.push_back(std::move(node));
  return part;
}

ValueIds varying_values(const Graph& graph) {
  std::vector<bool> seen(graph.values.size());
  ValueIds varying;
  const auto visit = [&](ValueId id) {
    if (id == kNoValue || seen[id] || !graph.values[id].varies()) return;
    seen[id] = true;
    varying.push_back(id);
  };
  std::ranges::for_each(graph.inputs, visit);
  std::ranges::for_each(graph.outputs, visit);
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, visit);
    std::ranges::for_each(node.outputs, visit);
  }
  return varying;
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId id : graph.outputs) needed[id] = true;
  const auto is_needed = [&](ValueId id) { return id != kNoValue && needed[id]; };

  std::vector<Node> live;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
    live.push_back(std::move(*node));
  }
  std::ranges::reverse(live);
  graph.nodes = std::move(live);

  for (size_t id = 0; id < needed.size(); ++id) {
    if (needed[id]) continue;
    graph.values[id].constant.reset();
    graph.values[id].recipe.reset();
  }
}

void check_well_formed(const Graph& graph) {
  std::vector<bool> defined(graph.values.size());
  const auto define = [&](ValueId id) {
    if (id == kNoValue) return;
    require(!defined[id] && !graph.values[id].is_constant(), "internal error: value {} is defined twice", id);
    defined[id] = true;
  };
  const auto read = [&](ValueId id) {
    if (id == kNoValue) return;
    require(defined[id] || graph.values[id].is_constant(),
            "internal error: value {} is read before it is made", id);
  };
  std::ranges::for_each(graph.inputs, define);
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, read);
    std::ranges::for_each(node.outputs, define);
  }
  std::ranges::for_each(graph.outputs, read);
}

}  // namespace onnxrun
