// The values that --expect compares results with.
#pragma once

#include "arguments/bindings.h"
#include "toolkit/check/compare.h"

namespace onnxrun::cli {

// An npz without a name gives all of its arrays, by their names.
NamedTensors read_expectations(const Strings& arguments, const Model& model);

// Forgives a file what an input is forgiven: a wider type, and a missing batch axis.
Comparison compare_with_expected(const Tensor& actual, Tensor expected, const Tolerance& tolerance);

}  // namespace onnxrun::cli
