// What a rewrite works with. A rule sees each node in turn, looks back at the producers of its inputs, and
// may change it or put new nodes before it. Nodes that lose their last reader disappear.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace onnxrun {

class Editor {
 public:
  using Rule = std::function<void(Editor&, Node&)>;

  // Takes time in proportion to the graph.
  static void apply(Graph& graph, const Rule& rule);

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  const TensorType& type(ValueId id) const { return graph_.type(id); }
  Shape shape(ValueId id) const { return graph_.shape(id); }
  int64_t rank(ValueId id) const { return type(id).rank(); }
  bool is_float32(ValueId id) const;  // and not empty

  // Null for an input, a constant, and the output of an operator other than `op`, if that is given.
  const Node* producer(ValueId id, std::string_view op = {}) const;
  // The same, but only if the value is read just once and is not an output of the graph, so that it can be
  // fused away.
  const Node* sole_producer(ValueId id, std::string_view op = {}) const;
  // Counts an output of the graph as a reader.
  int readers(ValueId id) const { return id < std::ssize(facts_) ? facts_[id].readers : 0; }

  // The value of a float32 constant of one element.
  std::optional<float> scalar(ValueId id) const;

  // These put a node before the current one, with its origins.
  void add(Node node);
  ValueId add(std::string op, ValueIds inputs, Attributes attributes, TensorType result,
              int opset = kLatestOpset);
  ValueId reshape(ValueId id, const Shape& shape);  // adds nothing if the shape is the same

  // Turns the current node into another with the same outputs, which also stands for `absorbed`.
  void become(std::string op, ValueIds inputs, Attributes attributes,
              const std::vector<const Node*>& absorbed = {}, int opset = kLatestOpset);
  // Drops the current node. Whatever reads its first output reads `id`, reshaped if need be.
  void forward(ValueId id);

 private:
  struct Facts {
    Node* producer = nullptr;
    int readers = 0;
    ValueId replacement = kNoValue;
  };

  explicit Editor(Graph& graph);
  Facts& facts(ValueId id);
  void visit(Node node, const Rule& rule);
  void append(Node node);
  void release(ValueIds ids);

  Graph& graph_;
  std::deque<Node> nodes_;
  std::vector<Facts> facts_;
  Node* current_ = nullptr;
};

// Adds the names that `node` lacks.
void add_origins(Node& node, const Node& other);

}  // namespace onnxrun
