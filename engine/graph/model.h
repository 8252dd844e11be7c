// A loaded model: its graph, and what it declares about itself.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "onnxrun_model.h"

namespace onnxrun {

// The ports are in the order of the graph's inputs and outputs.
struct Model : ModelInfo {
  Graph graph;  // local functions are inlined and Constant nodes are constants; dead nodes are still there
  std::map<ValueId, Tensor> defaults;      // of the inputs that have one
  std::shared_ptr<class TextStore> texts;  // holds the strings that last as long as the model
};

// Reads a binary or text model, checking its structure but not its operators. Weights stay in the mapped
// file, where the large ones may be unaligned. Every error starts with the path.
Model load_model(const std::string& path, const Options& options = {});

// How a message names a model, which need not have a path.
inline std::string describe_model(const std::string& path) { return path.empty() ? "the model" : path; }

}  // namespace onnxrun
