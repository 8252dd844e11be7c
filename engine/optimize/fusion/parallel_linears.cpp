// Neighbouring Linears of the same input, such as Q, K and V, become one pass over it.
#include <unordered_map>

#include "ops/parameters.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

bool is_plain_linear(const Node& node) {
  return node.op == "Linear" && node.input(3) == kNoValue &&
         node.as<LinearParameters>()->activation == Activation{};
}

}  // namespace

void merge_parallel_linears(const Draft& draft) {
  Graph& graph = draft.graph;
  // A result that is made long before it is needed takes memory meanwhile.
  constexpr size_t kFurthest = 16;
  std::unordered_map<ValueId, size_t> first_reader;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    if (!is_plain_linear(node)) continue;
    size_t& first = first_reader.emplace(node.inputs[0], index).first->second;
    Node& merged = graph.nodes[first];
    if (first == index || index - first > kFurthest || merged.parameters != node.parameters) {
      first = index;
      continue;
    }
    merged.op = "ParallelLinear";
    merged.inputs.resize(1 + 2 * merged.outputs.size(), kNoValue);
    merged.inputs.insert(merged.inputs.end(), {node.inputs[1], node.input(2)});
    merged.outputs.push_back(node.outputs[0]);
    add_origins(merged, node);
    node = {};
  }
  remove_dead_nodes(graph);
}

}  // namespace onnxrun
