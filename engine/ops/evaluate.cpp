#include "ops/evaluate.h"

#include <algorithm>

#include "ops/op.h"

namespace onnxrun {
namespace {

bool lists(const std::vector<size_t>& indices, size_t index) {
  return std::ranges::find(indices, index) != indices.end();
}

Tensors run_kernel(const Lowering& lowering, const Node& node, Tensors inputs) {
  std::vector<std::byte*> sources(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!lists(lowering.unaligned_inputs, index)) inputs[index] = inputs[index].aligned();
    sources[index] = inputs[index].mutable_data();
  }
  Tensors outputs(node.outputs.size());
  std::vector<std::byte*> targets(outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (node.outputs[index] == kNoValue) continue;
    outputs[index] = Tensor::uninitialized(lowering.outputs[index].dtype, lowering.outputs[index].shape);
    targets[index] = outputs[index].mutable_data();
  }
  if (lowering.kernel) lowering.kernel({sources, targets, Block(lowering.scratch_bytes).data()});
  return outputs;
}

}  // namespace

Tensors evaluate_constant_node(const Graph& graph, const Node& node, Host& host) {
  const Lowering lowering = lower(graph, node, host, /*shapes_only=*/false);
  if (!lowering.results.empty()) return lowering.results;
  Tensors inputs(node.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (node.inputs[index] != kNoValue && !lists(lowering.packed_inputs, index))
      inputs[index] = host.elements(graph.values[node.inputs[index]]);
  }
  if (lowering.evaluator) return call_evaluator(lowering.evaluator, node, std::move(inputs));
  if (lowering.view_offset) {
    return {Tensor(lowering.outputs[0], inputs[0].data() + *lowering.view_offset, inputs[0].storage())};
  }
  return run_kernel(lowering, node, std::move(inputs));
}

void evict_inputs(const Graph& graph, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (const Tensor* constant = graph.constant(id)) constant->evict();
  }
}

Tensors call_evaluator(const Evaluator& evaluator, const Node& node, Tensors inputs) {
  for (Tensor& input : inputs) input = input.aligned();
  Tensors outputs = evaluator(inputs);
  for (size_t index = outputs.size(); index < node.outputs.size(); ++index) {
    require(node.outputs[index] == kNoValue, "the node has {} outputs, but the operator gives {}",
            node.outputs.size(), outputs.size());
  }
  outputs.resize(node.outputs.size());
  return outputs;
}

}  // namespace onnxrun
