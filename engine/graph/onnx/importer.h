// Builds the graph IR from ONNX's messages, inlining functions on the way.
#pragma once

#include "graph/onnx/declarations.h"
#include "graph/onnx/weights.h"

namespace onnxrun {

// Fills in the graph, inputs and outputs.
void import_main_graph(const onnx::ModelProto& proto, const Opsets& opsets, WeightReader& weights,
                       Model& model);

}  // namespace onnxrun
