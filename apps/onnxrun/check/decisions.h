// Nodes such as ArgMax and Round, at which the least rounding error can change the result altogether. To tell
// that from a fault, the plain run makes these decisions on the optimised run's values.
#pragma once

#include <set>

#include "graph/model.h"

namespace onnxrun::cli {

// The names of the values that such nodes read.
std::set<std::string> decisive_values(const Model& model);

// The names of the quantised values. A fused step rounds to them from floats that it never shows, so the
// plain run goes on from the optimised run's integers instead.
std::set<std::string> quantized_values(const Model& model);

// Whether two such values differ by rounding ties alone. A tie moves an element by one step; where a step
// rounds twice, as before and after a table, it may move one in a thousand further.
bool differ_by_ties(const Tensor& actual, const Tensor& expected);

// Makes those nodes, and all readers of quantised values, read `values` instead, as new inputs that are added
// to `inputs`. The model's own values of these names become further outputs, so that they can still be
// compared.
Model with_decisions_on(Model model, const NamedTensors& values, NamedTensors& inputs);

}  // namespace onnxrun::cli
