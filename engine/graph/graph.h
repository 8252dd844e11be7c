// The graph IR: values, and nodes in an order in which they can run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "graph/attributes.h"
#include "graph/parameters.h"

namespace onnxrun {

using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;
inline constexpr ValueId kNoValue = -1;  // an optional input or output that is left out

inline constexpr int kLatestOpset = 29;

// Names a size or a tensor that a Trace works out from the inputs of each call.
using Slot = int32_t;
inline constexpr Slot kFixed = -1;

struct Value {
  std::string name;                // the model's name for it, if it has one
  std::optional<TensorType> type;  // known after specialisation
  std::optional<Tensor> constant;
  Ints layout;  // unless empty, the model's value of this name is this one transposed by `layout`

  // A constant that is computed only when it is needed, by the one node of this graph, so that it does not
  // stay in memory beside its packed form.
  GraphPtr recipe;

  // If these are set, the shape or the constant above is that of one call, and another's is in these slots.
  std::vector<Slot> axis_slots;
  Slot slot = kFixed;

  bool is_constant() const { return constant || recipe; }
  bool varies() const { return slot != kFixed || !axis_slots.empty(); }
};

struct Node {
  std::string op;  // "Conv", or with the domain if that is not the default: "ai.onnx.ml.Binarizer"
  ValueIds inputs;
  ValueIds outputs;
  Attributes attributes;     // those that have not been parsed into `parameters`
  int opset = kLatestOpset;  // of the operator's domain

  // The last `captures` inputs are outer values that the node's subgraphs read. Each of its subgraphs takes
  // all of them, in that order, after its own inputs.
  int captures = 0;

  // The model's nodes that this one stands for. A node without a name goes by that of its first output.
  Strings origins;

  Parameters parameters;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  template <class T>
  const T* as() const {
    return parameters.as<T>();
  }
};

// `node "fold" (Col2Im)`
std::string describe(const Node& node);

// Whether two nodes do the same to their inputs, whichever those are.
bool same_operation(const Node& a, const Node& b);

// What is expected to change in an input from call to call. It is a hint, and never trusted.
struct Freedom {
  Ints axes;
  bool is_known_early = false;  // its elements follow from sizes, and may decide shapes
};

// Each value is a constant, an input, or the output of exactly one node. An output may be any value, even
// twice.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  ValueIds inputs;
  ValueIds outputs;

  // What the model declares, where it does; a Loop that never runs has nothing else to go by. Unknown
  // dimensions are 0. Empty in graphs that the engine makes.
  std::vector<TensorType> declared_inputs;  // of a subgraph
  std::vector<TensorType> declared_outputs;
  std::vector<Freedom> freedoms;  // of each input, unless empty

  ValueId add_value(Value value = {});
  ValueId add_constant(Tensor tensor);

  // Appends a node with one new output, and returns that.
  ValueId add_node(std::string op, ValueIds node_inputs, Attributes attributes = {},
                   int opset = kLatestOpset);

  const TensorType& type(ValueId id) const { return *values[id].type; }
  const Shape& shape(ValueId id) const { return type(id).shape; }

  // Whether the value is the same on every call, though it may still be a recipe.
  bool is_fixed(ValueId id) const {
    return id != kNoValue && values[id].is_constant() && values[id].slot == kFixed;
  }
  // The elements of such a value, if they are at hand.
  const Tensor* constant(ValueId id) const {
    return is_fixed(id) && values[id].constant ? &*values[id].constant : nullptr;
  }
};

// The graph of one node. Its values are the node's inputs and then its outputs, each at its own position.
Graph excerpt(const Graph& graph, Node node);

// Those of the values in use whose shapes or constants change from call to call.
ValueIds varying_values(const Graph& graph);

// Drops the nodes that no output depends on, and lets go of the constants that nothing reads. Ids stay as
// they are.
void remove_dead_nodes(Graph& graph);

// Fails unless each value is defined once and before it is read.
void check_well_formed(const Graph& graph);

}  // namespace onnxrun
