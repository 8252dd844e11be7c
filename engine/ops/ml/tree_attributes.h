// The two ways in which ai.onnx.ml lists trees. Both functions check every index.
#pragma once

#include "kernels/trees/forest.h"
#include "ops/op.h"

namespace onnxrun::ml {

// TreeEnsemble's: branches and leaves in lists of their own, which refer to each other by position.
kernels::Ensemble read_trees_by_position(OpContext& op, int64_t targets);

// The older operators': nodes named by a tree's number and their own. The attributes of the votes begin with
// `prefix`, which is "target" or "class".
kernels::Ensemble read_trees_by_name(OpContext& op, const std::string& prefix, int64_t targets);

// The list of floats of that name, or the tensor that stands in for it; empty if there is neither.
std::vector<double> read_reals(OpContext& op, const std::string& name);

}  // namespace onnxrun::ml
