// Nodes such as ArgMax and Round, at which the least rounding error can change the result altogether. To tell
// that from a fault, the plain run makes these decisions on the optimised run's values.
#pragma once

#include <set>

#include "graph/model.h"

namespace onnxrun::cli {

// The names of the values that such nodes read.
std::set<std::string> decisive_values(const Model& model);

// Makes those nodes read `values` instead, as new inputs that are added to `inputs`. The model's own values
// of these names become further outputs, so that they can still be compared.
Model with_decisions_on(Model model, const NamedTensors& values, NamedTensors& inputs);

}  // namespace onnxrun::cli
