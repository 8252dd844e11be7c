// Inputs that are made up: random ones, and the zeros that a carried one starts from.
#pragma once

#include "toolkit/feed/options.h"
#include "toolkit/feed/ports.h"

namespace onnxrun::toolkit {

// Fails unless `name` is a free dimension of an input, by its own name or as INPUT:AXIS.
void check_dimension_name(const ModelInfo& model, const std::string& name);

// Whether the declaration of `port` has a dimension of that name.
bool has_dimension(const Port& port, const std::string& name);

// Adds those that the options call for and that are not there. A free dimension has its size from the
// options, or from the inputs that are there, or else is 1. Returns the dimensions of random inputs that were
// taken as 1.
Strings make_up_inputs(const ModelInfo& model, const FeedOptions& options, NamedTensors& inputs);

}  // namespace onnxrun::toolkit
