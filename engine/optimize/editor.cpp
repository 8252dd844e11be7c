#include "optimize/editor.h"

#include <algorithm>

namespace onnxrun {

Editor::Editor(Graph& graph) : graph_(graph) {
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++facts(id).readers;
    }
  }
  for (const ValueId id : graph.outputs) ++facts(id).readers;
}

void Editor::apply(Graph& graph, const Rule& rule) {
  Editor editor(graph);
  for (Node& node : graph.nodes) editor.visit(std::move(node), rule);
  graph.nodes.assign(std::make_move_iterator(editor.nodes_.begin()),
                     std::make_move_iterator(editor.nodes_.end()));
  for (ValueId& id : graph.outputs) {
    if (editor.facts(id).replacement != kNoValue) id = editor.facts(id).replacement;
  }
  remove_dead_nodes(graph);
}

Editor::Facts& Editor::facts(ValueId id) {
  facts_.resize(graph_.values.size());
  return facts_[id];
}

void Editor::visit(Node node, const Rule& rule) {
  for (ValueId& id : node.inputs) {
    if (id != kNoValue && facts(id).replacement != kNoValue) id = facts(id).replacement;
  }
  ValueIds old_inputs = node.inputs;
  current_ = &node;
  rule(*this, node);
  if (!node.outputs.empty()) append(std::move(node));
  release(std::move(old_inputs));
}

void Editor::append(Node node) {
  Node& added = nodes_.emplace_back(std::move(node));
  for (const ValueId id : added.inputs) {
    if (id != kNoValue) ++facts(id).readers;
  }
  for (const ValueId id : added.outputs) {
    if (id != kNoValue) facts(id).producer = &added;
  }
}

// Keeps the counts of readers true, so that one fusion does not hide the next.
void Editor::release(ValueIds ids) {
  while (!ids.empty()) {
    const ValueId id = ids.back();
    ids.pop_back();
    if (id == kNoValue || --facts(id).readers > 0) continue;
    graph_.values[id].constant.reset();
    Node* node = facts(id).producer;
    if (node == nullptr || node->outputs.size() > 1) continue;
    ids.insert(ids.end(), node->inputs.begin(), node->inputs.end());
    facts(id).producer = nullptr;
    *node = {};
  }
}

bool Editor::is_float32(ValueId id) const {
  return id != kNoValue && type(id).dtype == DataType::Float32 && type(id).count() > 0;
}

const Node* Editor::producer(ValueId id, std::string_view op) const {
  const Node* node = id != kNoValue && id < std::ssize(facts_) ? facts_[id].producer : nullptr;
  return node != nullptr && (op.empty() || node->op == op) ? node : nullptr;
}

const Node* Editor::sole_producer(ValueId id, std::string_view op) const {
  const Node* node = producer(id, op);
  return node != nullptr && readers(id) == 1 && node->outputs.size() == 1 ? node : nullptr;
}

std::optional<float> Editor::scalar(ValueId id) const {
  const Tensor* constant = graph_.constant(id);
  if (constant == nullptr || constant->dtype() != DataType::Float32 || constant->count() != 1)
    return std::nullopt;
  return constant->aligned().data<float>()[0];
}

void Editor::add(Node node) {
  if (node.origins.empty()) node.origins = current_->origins;
  append(std::move(node));
}

ValueId Editor::add(std::string op, ValueIds inputs, Attributes attributes, TensorType result, int opset) {
  const ValueId output = graph_.add_value({.type = std::move(result)});
  add({std::move(op), std::move(inputs), {output}, std::move(attributes), opset});
  return output;
}

ValueId Editor::reshape(ValueId id, const Shape& shape) {
  if (graph_.shape(id) == shape) return id;
  if (const Tensor* constant = graph_.constant(id)) return graph_.add_constant(constant->reshaped(shape));
  return add("Reshape", {id}, {{"shape", shape}}, {type(id).dtype, shape}, 1);
}

void Editor::become(std::string op, ValueIds inputs, Attributes attributes,
                    const std::vector<const Node*>& absorbed, int opset) {
  Node node{std::move(op), std::move(inputs), current_->outputs, std::move(attributes), opset};
  for (const Node* other : absorbed) {
    if (other != nullptr) add_origins(node, *other);
  }
  add_origins(node, *current_);
  *current_ = std::move(node);
}

void Editor::forward(ValueId id) {
  const ValueId output = current_->outputs[0];
  if (graph_.values[output].type && graph_.values[id].type) id = reshape(id, shape(output));
  facts(id).readers += facts(output).readers;
  facts(output).replacement = id;
  if (Value& value = graph_.values[id]; value.name.empty()) {
    value.name = graph_.values[output].name;
    value.layout = graph_.values[output].layout;
  }
  current_->outputs.clear();
}

void add_origins(Node& node, const Node& other) {
  for (const std::string& name : other.origins) {
    if (std::ranges::find(node.origins, name) == node.origins.end()) node.origins.push_back(name);
  }
}

}  // namespace onnxrun
