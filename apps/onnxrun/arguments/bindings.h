// Arguments of the form [NAME=]FILE, in which a name and a path may each hold "=".
#pragma once

#include "toolkit/feed/ports.h"
#include "vocabulary.h"

namespace onnxrun::cli {

Bindings bind_inputs(const Strings& arguments, const ModelInfo& model);

// For --output and --expect, whose names may be those of any values.
Bindings bind_values(const Strings& arguments, const ModelFile& model);

}  // namespace onnxrun::cli
