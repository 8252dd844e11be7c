// Seeded random graphs, made of the patterns that rewrites match and of their near misses.
#pragma once

#include "graph_builder.h"

namespace onnxrun::testing {

GraphBuilder random_graph(uint32_t seed);

// Local steps alone, on a tall image: what runs in bands.
GraphBuilder random_chain(uint32_t seed);

}  // namespace onnxrun::testing
