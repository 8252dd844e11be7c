// Runs one node by itself, outside any plan.
#pragma once

#include "ops/host.h"

namespace onnxrun {

// All its inputs must be constants. Gives a tensor, perhaps None, for each of the node's outputs.
Tensors evaluate_constant_node(const Graph& graph, const Node& node, Host& host);

// Lets go of the pages that the node's constant inputs take in the model's file.
void evict_inputs(const Graph& graph, const Node& node);

Tensors call_evaluator(const Evaluator& evaluator, const Node& node, Tensors inputs);

}  // namespace onnxrun
