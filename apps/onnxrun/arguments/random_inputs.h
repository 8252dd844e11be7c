// Made-up inputs, for --random.
#pragma once

#include "arguments/input_options.h"
#include "graph/model.h"

namespace onnxrun::cli {

// Fails unless each --dim names a free dimension of an input.
void check_dimension_names(const Model& model, const InputOptions& options);

// Adds the inputs that are not there. A free dimension has its size from --dim, or from the inputs that are
// there, or else is 1.
void make_up_inputs(const Model& model, const InputOptions& options, size_t memory_limit,
                    NamedTensors& inputs);

}  // namespace onnxrun::cli
