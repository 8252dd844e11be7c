#include "optimize/shapes/fold.h"

#include <algorithm>

#include "ops/evaluate.h"
#include "ops/table.h"
#include "ops/weight_store.h"

namespace onnxrun {
namespace {

// The recipes that following this one would follow, counting those that it needs twice as two.
int count_steps(const Graph& graph, const Node& node) {
  int steps = 1;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue || graph.values[id].constant) continue;
    const Graph& recipe = *graph.values[id].recipe;
    steps += count_steps(recipe, recipe.nodes[0]);
  }
  return steps;
}

bool should_wait(const Graph& graph, const Node& node, const Lowering& lowering) {
  constexpr size_t kLeastBytes = size_t{16} << 10;
  constexpr int kMostSteps = 8;
  if (node.outputs.size() != 1 || node.outputs[0] == kNoValue || lowering.evaluator ||
      !lowering.results.empty())
    return false;
  if (lowering.view_offset && graph.constant(node.inputs[0]) != nullptr) return false;
  return (lowering.outputs[0].bytes() >= kLeastBytes || operator_of(node).is(Dequantizes)) &&
         count_steps(graph, node) <= kMostSteps;
}

}  // namespace

std::vector<Value> fold(const Graph& graph, const Node& node, const Lowering& lowering, Host& host) {
  if (should_wait(graph, node, lowering)) {
    Graph recipe = excerpt(graph, node);
    recipe.values.back().type = lowering.outputs[0];
    return {{.type = lowering.outputs[0], .recipe = host.weights().intern(std::move(recipe))}};
  }
  std::vector<Value> values;
  for (const Tensor& result :
       lowering.results.empty() ? evaluate_constant_node(graph, node, host) : lowering.results)
    values.push_back({.type = result.type(), .constant = result});
  if (lowering.results.empty() && !lowering.view_offset) evict_inputs(graph, node);
  return values;
}

}  // namespace onnxrun
