// The rewrites, one to a file. Each leaves the graph's results as they were, but for rounding.
#pragma once

#include "ops/kernel.h"

namespace onnxrun {

// Those that make new weights. They need no shapes and run once, so that all plans share what they make.
void rewrite_weights(Graph& graph);

// All the others, in order, on a graph in which every value has a type.
void rewrite(Graph& graph, Host& host);

}  // namespace onnxrun
