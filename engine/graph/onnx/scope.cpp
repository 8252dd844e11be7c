#include "graph/onnx/scope.h"

#include "graph/onnx/sort.h"

namespace onnxrun {

ValueId Draft::reach(const Draft& owner, ValueId id) {
  if (&owner == this || id == kNoValue) return id;
  const ValueId outer_id = outer_->reach(owner, id);
  const auto [stand_in, is_new] = stand_ins_.try_emplace(outer_id);
  if (is_new) {
    const Value& value = outer_->graph.values[outer_id];
    stand_in->second = graph.add_value(value);
    if (!value.constant && captures_->seen.insert(outer_id).second) {
      captures_->values.push_back(outer_id);
    }
  }
  return stand_in->second;
}

Graph Draft::finish() {
  sort_nodes(graph);
  if (captures_ == nullptr) return std::move(graph);
  for (const ValueId outer_id : captures_->values) {
    const auto stand_in = stand_ins_.find(outer_id);
    graph.inputs.push_back(stand_in != stand_ins_.end() ? stand_in->second : graph.add_value());
  }
  return std::move(graph);
}

void Scope::define(std::string_view name, ValueId id) {
  require(!name.empty(), "a value has no name");
  require(values_.emplace(name, id).second, "the value \"{}\" is defined twice", name);
}

ValueId Scope::find(std::string_view name) const {
  if (name.empty()) return kNoValue;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found != scope->values_.end()) return draft_.reach(scope->draft_, found->second);
  }
  fail("the value \"{}\" is missing: no node, input or initializer defines it", name);
}

}  // namespace onnxrun
