// A model's graph in Graphviz's language.
#pragma once

#include "onnxrun.h"

namespace onnxrun::cli {

// Constants are left out, and a node with subgraphs is one box.
std::string to_dot(const ModelFile& file);

}  // namespace onnxrun::cli
