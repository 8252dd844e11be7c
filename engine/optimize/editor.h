// What a rewrite works with. A rule sees each node in turn, looks back at the producers of its inputs, and
// may change it or put new nodes before it. Nodes that lose their last reader disappear.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>

#include "ops/host.h"
#include "optimize/shapes/dim.h"

namespace onnxrun {

// A graph in which every value has a type, on its way to becoming a plan.
struct Draft {
  Graph& graph;
  Trace& trace;
  Host& host;
};

// An operator and its parameters: `"Relu"`, or `{"Softmax", SoftmaxParameters{...}}`.
struct Operation {
  Operation(const char* name) : op(name) {}
  Operation(std::string name, Parameters given = {}) : op(std::move(name)), parameters(std::move(given)) {}
  template <class T>
  Operation(std::string name, T given) : Operation(std::move(name), Parameters::of(std::move(given))) {}

  std::string op;
  Parameters parameters;
};

// The nodes that a rule has matched.
using Matched = std::vector<const Node*>;

class Editor {
 public:
  using Rule = std::function<void(Editor&, Node&)>;

  // Takes time in proportion to the graph.
  static void apply(const Draft& draft, const Rule& rule);

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  const Options& options() const { return draft_.host.options(); }

  // Types and shapes are those of the call being compiled. They tell for every call which axes are 0 or 1,
  // and so what is broadcast; any other conclusion about sizes must be drawn from `dims`.
  const TensorType& type(ValueId id) const { return graph_.type(id); }
  Shape shape(ValueId id) const { return graph_.shape(id); }
  Dims dims(ValueId id) const;
  int64_t rank(ValueId id) const { return type(id).rank(); }
  bool is_float32(ValueId id) const;  // and not empty

  // Null for an input, a constant, and the output of an operator other than `op`, if that is given.
  const Node* producer(ValueId id, std::string_view op = {}) const;
  // The same, but only if the value is read just once and is not an output of the graph, so that it can be
  // fused away.
  const Node* sole_producer(ValueId id, std::string_view op = {}) const;
  // Counts an output of the graph as a reader.
  int readers(ValueId id) const { return id < std::ssize(facts_) ? facts_[id].readers : 0; }

  // The elements of a constant that is the same on every call. A recipe is followed for them.
  std::optional<Tensor> elements(ValueId id) const;
  // Likewise, but one that follows from sizes is assumed to stay as it is.
  std::optional<Tensor> pinned_elements(ValueId id) const;
  // The value of such a float32 constant of one element.
  std::optional<float> scalar(ValueId id) const;

  // What the node's operator says of it: its layout rule and its epilogue, among others.
  Lowering ask(const Node& node) const;
  // For an answer that depends on sizes. The model is compiled again for those at which it is different.
  bool holds(const Node& node, bool (*property)(const Lowering&)) const;

  // These put a node before the current one, with its origins.
  void add(Node node);
  ValueId add(Operation operation, ValueIds inputs, DataType dtype, const Dims& dims);
  ValueId add_like(ValueId model, Operation operation, ValueIds inputs);  // with the type of `model`
  ValueId reshape(ValueId id, const Dims& dims);                          // adds nothing if they are the same
  // Adds no node, but the constant that it gives. The inputs must be the same on every call.
  ValueId fold(Operation operation, ValueIds inputs);

  // Turns the current node into another with the same outputs, which also stands for `absorbed`.
  void become(Operation operation, ValueIds inputs, const Matched& absorbed = {});
  void become(Node node, const Matched& absorbed = {});
  // Drops the current node. Whatever reads its first output reads `id`, reshaped if need be.
  void forward(ValueId id);

 private:
  struct Facts {
    Node* producer = nullptr;
    int readers = 0;
    ValueId replacement = kNoValue;
  };

  explicit Editor(const Draft& draft);
  Facts& facts(ValueId id);
  void visit(Node node, const Rule& rule);
  void append(Node node);
  void release(ValueIds ids);
  ValueId fold(Node node, std::optional<TensorType> planned);

  const Draft& draft_;
  Graph& graph_;
  std::deque<Node> nodes_;
  std::vector<Facts> facts_;
  Node* current_ = nullptr;
};

// Adds the names that `node` lacks.
void add_origins(Node& node, const Node& other);

}  // namespace onnxrun
