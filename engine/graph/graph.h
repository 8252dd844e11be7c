// The graph IR: values, and nodes in an order in which they can run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "graph/attributes.h"

namespace onnxrun {

using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;
inline constexpr ValueId kNoValue = -1;  // an optional input or output that is left out

inline constexpr int kLatestOpset = 29;

struct Value {
  std::string name;                // the model's name for it, if it has one
  std::optional<TensorType> type;  // known after specialisation
  std::optional<Tensor> constant;
  Ints layout;  // unless empty, the model's value of this name is this one transposed by `layout`
};

struct Node {
  std::string op;  // "Conv", or with the domain if that is not the default: "ai.onnx.ml.Binarizer"
  ValueIds inputs;
  ValueIds outputs;
  Attributes attributes;
  int opset = kLatestOpset;  // of the operator's domain

  // The last `captures` inputs are outer values that the node's subgraphs read. Each of its subgraphs takes
  // all of them, in that order, after its own inputs.
  int captures = 0;

  // The model's nodes that this one stands for. A node without a name goes by that of its first output.
  Strings origins;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
};

// `node "fold" (Col2Im)`
std::string describe(const Node& node);

// Each value is a constant, an input, or the output of exactly one node. An output may be any value, even
// twice.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  ValueIds inputs;
  ValueIds outputs;

  // What the model declares of each output, where it does; a Loop that never runs has nothing else to go by.
  // Unknown dimensions are 0. Empty in graphs that the engine makes.
  std::vector<TensorType> declared_outputs;

  ValueId add_value(Value value = {});
  ValueId add_constant(Tensor tensor);

  // Appends a node with one new output, and returns that.
  ValueId add_node(std::string op, ValueIds node_inputs, Attributes attributes = {},
                   int opset = kLatestOpset);

  const TensorType& type(ValueId id) const { return *values[id].type; }
  const Shape& shape(ValueId id) const { return type(id).shape; }
  const Tensor* constant(ValueId id) const {
    return id != kNoValue && values[id].constant ? &*values[id].constant : nullptr;
  }
};

// Drops the nodes that no output depends on, and lets go of the constants that nothing reads. Ids stay as
// they are.
void remove_dead_nodes(Graph& graph);

// Fails unless each value is defined once and before it is read.
void check_well_formed(const Graph& graph);

}  // namespace onnxrun
