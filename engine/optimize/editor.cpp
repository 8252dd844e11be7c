#include "optimize/editor.h"

#include <algorithm>

#include "ops/op.h"
#include "optimize/shapes/fold.h"
#include "optimize/shapes/trace.h"

namespace onnxrun {

Editor::Editor(const Draft& draft) : draft_(draft), graph_(draft.graph) {
  for (const Node& node : graph_.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++facts(id).readers;
    }
  }
  for (const ValueId id : graph_.outputs) ++facts(id).readers;
}

void Editor::apply(const Draft& draft, const Rule& rule) {
  Graph& graph = draft.graph;
  Editor editor(draft);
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
    Node* node = facts(id).producer;
    if (node == nullptr || node->outputs.size() > 1) continue;
    ids.insert(ids.end(), node->inputs.begin(), node->inputs.end());
    facts(id).producer = nullptr;
    *node = {};
  }
}

Dims Editor::dims(ValueId id) const { return draft_.trace.dims(graph_.values[id]); }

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

std::optional<Tensor> Editor::elements(ValueId id) const {
  return graph_.is_fixed(id) ? pinned_elements(id) : std::nullopt;
}

std::optional<Tensor> Editor::pinned_elements(ValueId id) const {
  if (id == kNoValue || !graph_.values[id].is_constant() || type(id).kind != Kind::Tensor)
    return std::nullopt;
  draft_.trace.pin(graph_.values[id]);
  return draft_.host.elements(graph_.values[id]).aligned();
}

std::optional<float> Editor::scalar(ValueId id) const {
  if (!graph_.is_fixed(id) || type(id).dtype != DataType::Float32 || type(id).count() != 1)
    return std::nullopt;
  return *elements(id)->data<float>();
}

Lowering Editor::ask(const Node& node) const {
  return with_context([&] { return describe(node); },
                      [&] { return lower(graph_, node, draft_.host, /*shapes_only=*/true); });
}

bool Editor::holds(const Node& node, bool (*property)(const Lowering&)) const {
  const bool answer = property(ask(node));
  if (Graph part = excerpt(graph_, node); std::ranges::any_of(part.values, &Value::varies)) {
    draft_.trace.record([=, &host = draft_.host](Trace& trace, const Tensors&) mutable {
      for (Value& value : part.values) trace.update(value);
      return property(lower(part, part.nodes[0], host, /*shapes_only=*/true)) == answer;
    });
  }
  return answer;
}

void Editor::add(Node node) {
  if (node.origins.empty()) node.origins = current_->origins;
  append(std::move(node));
}

ValueId Editor::add(Operation operation, ValueIds inputs, DataType dtype, const Dims& dims) {
  const ValueId output = graph_.add_value(value_of(dtype, dims));
  add({.op = std::move(operation.op),
       .inputs = std::move(inputs),
       .outputs = {output},
       .parameters = std::move(operation.parameters)});
  return output;
}

ValueId Editor::add_like(ValueId model, Operation operation, ValueIds inputs) {
  return add(std::move(operation), std::move(inputs), type(model).dtype, dims(model));
}

ValueId Editor::reshape(ValueId id, const Dims& dims) {
  if (alike(this->dims(id), dims)) return id;
  if (graph_.is_fixed(id))
    return fold({.op = "View", .inputs = {id}}, TensorType{type(id).dtype, pinned(dims)});
  return add("View", {id}, type(id).dtype, dims);
}

ValueId Editor::fold(Operation operation, ValueIds inputs) {
  return fold({.op = std::move(operation.op),
               .inputs = std::move(inputs),
               .parameters = std::move(operation.parameters)},
              std::nullopt);
}

ValueId Editor::fold(Node node, std::optional<TensorType> planned) {
  const ValueId output = graph_.add_value({.type = std::move(planned)});
  node.outputs = {output};
  node.origins = current_->origins;
  graph_.values[output] = onnxrun::fold(graph_, node, ask(node), draft_.host)[0];
  return output;
}

void Editor::become(Operation operation, ValueIds inputs, const Matched& absorbed) {
  become({.op = std::move(operation.op),
          .inputs = std::move(inputs),
          .parameters = std::move(operation.parameters)},
         absorbed);
}

void Editor::become(Node node, const Matched& absorbed) {
  node.outputs = current_->outputs;
  for (const Node* other : absorbed) {
    if (other != nullptr) add_origins(node, *other);
  }
  add_origins(node, *current_);
  *current_ = std::move(node);
}

void Editor::forward(ValueId id) {
  const ValueId output = current_->outputs[0];
  id = reshape(id, dims(output));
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
