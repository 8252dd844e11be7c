#include "check/decisions.h"

#include <algorithm>

#include "core/convert.h"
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

bool quantizes(const Node& node) {
  const std::string_view name = std::string_view(node.op).substr(node.op.rfind('.') + 1);
  return name == "QuantizeLinear" || name == "QGemm" || name.starts_with("QLinear");
}

}  // namespace

std::set<std::string> quantized_values(const Model& model) {
  std::set<std::string> names;
  for (const Node& node : model.graph.nodes) {
    if (quantizes(node) && !node.outputs.empty() && node.outputs[0] != kNoValue)
      names.insert(model.graph.values[node.outputs[0]].name);
  }
  return names;
}

bool differ_by_ties(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || !is_integer(expected.dtype())) return false;
  const std::vector<int32_t> got = values_as<int32_t>(actual);
  const std::vector<int32_t> wanted = values_as<int32_t>(expected);
  size_t further = 0;
  for (size_t i = 0; i < got.size(); ++i) further += std::abs(int64_t{got[i]} - wanted[i]) > 1 ? 1 : 0;
  return further <= got.size() / 1000;
}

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
      if (decides(node) || is_integer(tensor.dtype())) std::ranges::replace(node.inputs, own, given);
    }
  }
  return model;
}

}  // namespace onnxrun::cli
