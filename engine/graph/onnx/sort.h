// Ordering the nodes of a graph, which files do not always do.
#pragma once

#include "graph/graph.h"

namespace onnxrun {

// Moves each node after those that it reads from, and otherwise keeps the order. Refuses a cycle.
void sort_nodes(Graph& graph);

}  // namespace onnxrun
