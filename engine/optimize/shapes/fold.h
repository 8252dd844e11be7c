// Nodes whose inputs are the same on every call.
#pragma once

#include "ops/host.h"

namespace onnxrun {

// The constant for each of the node's outputs. A large one is a recipe.
std::vector<Value> fold(const Graph& graph, const Node& node, const Lowering& lowering, Host& host);

}  // namespace onnxrun
