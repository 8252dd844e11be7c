#include "runtime/variants.h"

#include <algorithm>

#include "core/text_store.h"

namespace onnxrun {
namespace {

Freedom freedom_of(const Port& port) {
  Freedom freedom;
  for (int64_t axis = 0; port.shape && axis < std::ssize(*port.shape); ++axis) {
    if ((*port.shape)[axis].is_free()) freedom.axes.push_back(axis);
  }
  return freedom;
}

}  // namespace

ValueId find_value(const Model& model, const std::string& name) {
  const auto port = std::ranges::find(model.outputs, name, &Port::name);
  if (port != model.outputs.end()) return model.graph.outputs[port - model.outputs.begin()];
  const auto value = std::ranges::find(model.graph.values, name, &Value::name);
  if (name.empty() || value == model.graph.values.end())
    fail(Fault::Usage, "there is no value named \"{}\"", name);
  return static_cast<ValueId>(value - model.graph.values.begin());
}

GraphPtr Variants::graph_for(const std::vector<bool>& is_given, const Strings& outputs) {
  constexpr size_t kMostVariants = 8;
  const std::scoped_lock lock(mutex_);
  for (const Variant& variant : variants_) {
    if (variant.is_given == is_given && variant.outputs == outputs) return variant.graph;
  }
  Graph graph = model_.graph;
  graph.inputs.clear();
  for (size_t index = 0; index < is_given.size(); ++index) {
    const ValueId id = model_.graph.inputs[index];
    if (is_given[index]) {
      graph.inputs.push_back(id);
      graph.freedoms.push_back(freedom_of(model_.inputs[index]));
    } else {
      graph.values[id].constant = model_.defaults.at(id);
      graph.values[id].type = model_.defaults.at(id).type();
    }
  }
  graph.outputs.clear();
  for (const std::string& name : outputs) graph.outputs.push_back(find_value(model_, name));
  if (graph.outputs != model_.graph.outputs) graph.declared_outputs.clear();

  const TextScope lasting(model_.texts);
  if (variants_.size() == kMostVariants) variants_.pop_front();
  return variants_.emplace_back(is_given, outputs, engine_.simplify(std::move(graph))).graph;
}

}  // namespace onnxrun
