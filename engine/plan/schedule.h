// Orders the nodes of a graph whose shapes are known.
#pragma once

#include "graph/graph.h"

namespace onnxrun {

// Keeps the model's order unless finishing one branch before starting the next keeps fewer bytes alive.
void schedule(Graph& graph);

// The peak of live bytes if no value shared its memory with another.
size_t unshared_peak(const Graph& graph);

}  // namespace onnxrun
