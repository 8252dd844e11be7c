// Matches what the caller gives with what the model declares.
#pragma once

#include <optional>
#include <vector>

#include "graph/model.h"

namespace onnxrun {

// A checked tensor for each of the model's inputs, or nothing where its initializer is to be used.
std::vector<std::optional<Tensor>> bind_inputs(const Model& model, const NamedTensors& given);

// For when a run has failed: blames the inputs if they give two sizes to one named dimension. That alone is
// no error, since exporters reuse names carelessly.
void blame_conflicting_dimensions(const Model& model, const NamedTensors& given, const Error& failure);

bool has_nan_or_infinity(const Tensor& tensor);

}  // namespace onnxrun
