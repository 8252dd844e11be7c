// What rewrites need to know about convolutions.
#pragma once

#include "graph/graph.h"

namespace onnxrun {

// Whether this FusedConv, with the activation that it has now, should take over a 2x2 max pool that follows
// it. Its inputs must have types.
bool should_fuse_max_pool(const Graph& graph, const Node& fused_conv, const Options& options);

}  // namespace onnxrun
