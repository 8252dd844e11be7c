// A loaded model: its graph, and what it declares about itself.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace onnxrun {

struct Dimension {
  int64_t size = -1;  // negative if free
  std::string name;   // of a free dimension, if it has one

  bool is_free() const { return size < 0; }
};

// A declared input or output.
struct Port {
  std::string name;
  DataType dtype = DataType::Undefined;         // Undefined if the model does not say
  std::optional<std::vector<Dimension>> shape;  // nothing if even the rank is free
  bool is_sequence = false;
  bool is_optional = false;
  DataType key_dtype = DataType::Undefined;  // of a map, or of a sequence of maps; `dtype` is the values'
  std::optional<Tensor> initializer;         // makes an input one that need not be given
};

// "float32[batch, 3, ?, 224]"
std::string describe_type(const Port& port);

struct Model {
  std::string path;
  Graph graph;  // local functions are inlined and Constant nodes are constants; dead nodes are still there
  std::vector<Port> inputs;   // as graph.inputs, which includes those with an initializer
  std::vector<Port> outputs;  // as graph.outputs

  int64_t ir_version = 0;
  std::vector<std::pair<std::string, int64_t>> opsets;        // the default domain is ""
  std::vector<std::pair<std::string, std::string>> metadata;  // producer, doc string and metadata_props
  size_t weight_bytes = 0;
};

// Reads a binary or text model, checking its structure but not its operators. Weights stay in the mapped
// file, where the large ones may be unaligned. Every error starts with the path.
Model load_model(const std::string& path, const Options& options = {});

// The body by which the standard defines `node`, with the node's attributes filled in. It has an input for
// each of the node's, and an output, perhaps kNoValue, for each of the node's. `input_types` has Kind::None
// for inputs left out. The first call takes 25 ms, to fill libonnx's schema registry.
Graph standard_function_body(const Node& node, const std::vector<TensorType>& input_types);

}  // namespace onnxrun
