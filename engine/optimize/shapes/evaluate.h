// Runs one node by itself, outside any plan.
#pragma once

#include "ops/kernel.h"

namespace onnxrun {

// The outputs of a node whose inputs are all constants.
Tensors evaluate_constant_node(const Graph& graph, const Node& node, Host& host);

// Calls an operator's evaluator on aligned inputs, and checks that it gives every output that the node has.
Tensors call_evaluator(const Evaluator& evaluator, const Node& node, Tensors inputs);

}  // namespace onnxrun
