// Builds the graph IR from ONNX's messages, inlining functions on the way.
#pragma once

#include "graph/onnx/declarations.h"
#include "graph/onnx/weights.h"

namespace onnxrun {

// Fills in the graph, inputs and outputs.
void import_main_graph(const onnx::ModelProto& proto, const Opsets& opsets, WeightReader& weights,
                       Model& model);

// The body of `function` as `call` uses it, with an input and an output for each of the call's.
Graph import_call(const onnx::NodeProto& call, const onnx::FunctionProto& function, const Opsets& opsets);

}  // namespace onnxrun
