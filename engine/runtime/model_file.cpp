#include <algorithm>

#include "graph/onnx/parse.h"
#include "onnxrun.h"
#include "ops/table.h"
#include "runtime/variants.h"

namespace onnxrun {
namespace {

GraphInfo info_of(const Graph& graph) {
  GraphInfo info{.inputs = graph.inputs, .outputs = graph.outputs};
  for (const Value& value : graph.values) info.values.push_back(value.name);
  for (const Node& node : graph.nodes) {
    info.nodes.push_back({node.op, node.origins.empty() ? "" : node.origins[0], node.inputs, node.outputs});
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<GraphPtr>(&attribute.value))
        info.nodes.back().subgraphs.push_back(info_of(**subgraph));
    }
  }
  return info;
}

void apply(const ModelFile::Splice& splice, Model& model) {
  Graph& graph = model.graph;
  const ValueId own = find_value(model, splice.value);
  if (std::ranges::count(model.inputs, splice.input, &Port::name) != 0)
    fail(Fault::Usage, "there is an input \"{}\" already", splice.input);
  model.outputs.push_back({splice.value});
  graph.outputs.push_back(own);
  if (!graph.declared_outputs.empty()) graph.declared_outputs.emplace_back();

  model.inputs.push_back({splice.input});
  graph.inputs.push_back(graph.add_value());
  for (const size_t node : splice.nodes) {
    if (node >= graph.nodes.size()) fail(Fault::Usage, "there is no node at position {}", node);
    std::ranges::replace(graph.nodes[node].inputs, own, graph.inputs.back());
  }
}

}  // namespace

ModelFile::ModelFile(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

ModelFile::ModelFile(const std::string& path, const Options& options)
    : model_(std::make_shared<const Model>(load_model(path, options))) {}

ModelFile ModelFile::from_bytes(std::string_view bytes, const Options& options, const std::string& path) {
  const auto parse = [&] {
    return std::make_shared<const Model>(parse_model(as_bytes(bytes), nullptr, path, options));
  };
  return ModelFile(with_context([&] { return describe_model(path); }, parse));
}

const ModelInfo& ModelFile::info() const { return *model_; }
GraphInfo ModelFile::graph() const { return info_of(model_->graph); }
Strings ModelFile::unsupported() const { return unsupported_operators(model_->graph); }

ModelFile ModelFile::spliced(const std::vector<Splice>& splices) const {
  const auto model = std::make_shared<Model>(*model_);
  for (const Splice& splice : splices) apply(splice, *model);
  return ModelFile(model);
}

}  // namespace onnxrun
