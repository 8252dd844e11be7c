// Hands a run's results to the caller.
#pragma once

#include <vector>

#include "core/array.h"
#include "graph/attributes.h"

namespace onnxrun {

// The caller's memory for each of the outputs `names`, or None. Empty if there is none at all.
Tensors match_destinations(const Strings& names, const std::vector<Array>& destinations);

// Copies each result to its destination, unless it is there already, and otherwise only what it must.
std::vector<Array> deliver(Tensors results, const Strings& names, const Tensors& destinations, bool writable);

}  // namespace onnxrun
