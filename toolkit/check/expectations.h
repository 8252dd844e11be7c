// The values that results are expected to have.
#pragma once

#include "toolkit/check/compare.h"
#include "toolkit/feed/ports.h"

namespace onnxrun::toolkit {

// An npz without a name gives all of its arrays, by their names.
NamedTensors read_expectations(Bindings files, const ModelFile& model);

// Forgives a file another type of number and a missing batch axis, and takes a table for maps. Numbers are
// compared in a type that holds both.
Comparison compare_with_expected(Tensor actual, Tensor expected, const Tolerance& tolerance);

}  // namespace onnxrun::toolkit
