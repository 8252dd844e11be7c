#include "check/decisions.h"

#include <algorithm>

#include "print/words.h"

namespace onnxrun::cli {
namespace {

bool decides(const Node& node) {
  static const Strings kOperators = {
      "ArgMax", "ArgMin",  "Hardmax",        "TopK", "NonMaxSuppression", "NonZero",
      "Equal",  "Greater", "GreaterOrEqual", "Less", "LessOrEqual",       "Sign",
      "Round",  "Floor",   "Ceil",           "Cast", "QuantizeLinear",    "DynamicQuantizeLinear"};
  return contains(kOperators, node.op);
}

}  // namespace

std::set<std::string> decisive_values(const Model& model) {
  std::set<std::string> names;
  for (const Node& node : model.graph.nodes) {
    if (!decides(node)) continue;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) names.insert(model.graph.values[input].name);
    }
  }
  return names;
}

Model with_decisions_on(Model model, const NamedTensors& values, NamedTensors& inputs) {
  Graph& graph = model.graph;
  for (const auto& [name, tensor] : values) {
    const ValueId own = std::ranges::find(graph.values, name, &Value::name) - graph.values.begin();
    model.outputs.push_back({name});
    graph.outputs.push_back(own);
    if (!graph.declared_outputs.empty()) graph.declared_outputs.emplace_back();

    const ValueId given = graph.add_value();
    model.inputs.push_back({"optimised " + name});
    graph.inputs.push_back(given);
    inputs.push_back({model.inputs.back().name, tensor});
    for (Node& node : graph.nodes) {
      if (decides(node)) std::ranges::replace(node.inputs, own, given);
    }
  }
  return model;
}

}  // namespace onnxrun::cli
