// What a model declares about itself. onnxrun.h includes this.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxrun_types.h"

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
  bool has_default = false;                  // makes an input one that need not be given
};

// "float32[batch, 3, ?, 224]"
ONNXRUN_API std::string describe_type(const Port& port);

struct ModelInfo {
  std::string path;
  std::vector<Port> inputs;  // those with a default too
  std::vector<Port> outputs;

  int64_t ir_version = 0;
  std::vector<std::pair<std::string, int64_t>> opsets;  // the default domain is ""
  size_t weight_bytes = 0;
  std::vector<std::string> data_files;  // the paths of its external data

  std::string producer;
  std::string producer_version;
  std::string domain;
  int64_t version = 0;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::vector<std::pair<std::string, std::string>> metadata;  // ONNX's metadata_props
};

// A graph as the model has it, but with its functions inlined and its Constant nodes made constants. Values
// go by their positions in `values`, and one that a node leaves out is -1.
struct GraphInfo {
  struct Node {
    std::string op;  // "Conv", or with the domain if that is not the default: "ai.onnx.ml.Binarizer"
    std::string name;
    std::vector<int32_t> inputs;  // those that its subgraphs read come last
    std::vector<int32_t> outputs;
    std::vector<GraphInfo> subgraphs;
  };

  std::vector<std::string> values;  // their names; those inside a function have none
  std::vector<Node> nodes;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

}  // namespace onnxrun
