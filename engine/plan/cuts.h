// Taking a graph apart, where not all of it can be planned at once.
#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace onnxrun {

// Numbers values from zero, in the order in which they are met.
class Numbering {
 public:
  ValueId operator()(ValueId id);
  ValueIds operator()(ValueIds ids);
  const ValueIds& ids() const { return ids_; }

 private:
  std::unordered_map<ValueId, ValueId> numbers_;
  ValueIds ids_;
};

// The graph of just these nodes and the values that they use.
Graph extract(const Graph& whole, std::vector<Node> nodes, const ValueIds& inputs, const ValueIds& outputs);

// The values that these nodes and `outputs` need from elsewhere, but for those that never change.
ValueIds needs_of(const Graph& whole, const std::vector<Node>& nodes, const ValueIds& outputs);

// Graphs to run one after the other, each on the outputs of the one before. `graph` must have nodes.
std::vector<GraphPtr> split_graph(const Graph& graph, size_t most_nodes);

// Takes out of a loop's body the nodes that read nothing but its last `unchanging` inputs. They become the
// graph that is returned, which has the body's inputs, and whose outputs the body takes as further inputs.
Graph lift_invariants(Graph& body, size_t unchanging);

}  // namespace onnxrun
