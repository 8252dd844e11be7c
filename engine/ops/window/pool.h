// What a pool can learn only from the graph around it.
#pragma once

#include "graph/graph.h"

namespace onnxrun {

// Marks each MaxUnpool whose indices come straight from a MaxPool.
void link_unpools(Graph& graph);

}  // namespace onnxrun
