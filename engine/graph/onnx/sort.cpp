#include "graph/onnx/sort.h"

namespace onnxrun {

// Depth first, on a stack of its own, since a chain may be as long as the graph.
void sort_nodes(Graph& graph) {
  constexpr size_t kNoNode = SIZE_MAX;
  std::vector<size_t> producers(graph.values.size(), kNoNode);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ValueId id : graph.nodes[index].outputs) {
      if (id != kNoValue) producers[id] = index;
    }
  }

  enum class State { Unseen, Open, Placed };
  struct Visit {
    size_t node;
    size_t next_input = 0;
  };
  std::vector<State> states(graph.nodes.size(), State::Unseen);
  std::vector<Visit> stack;
  const auto visit = [&](size_t index) {
    if (states[index] != State::Unseen) return;
    states[index] = State::Open;
    stack.push_back({index});
  };

  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    visit(root);
    while (!stack.empty()) {
      Visit& top = stack.back();
      Node& node = graph.nodes[top.node];
      if (top.next_input == node.inputs.size()) {
        states[top.node] = State::Placed;
        sorted.push_back(std::move(node));
        stack.pop_back();
        continue;
      }
      const ValueId id = node.inputs[top.next_input++];
      if (id == kNoValue || producers[id] == kNoNode) continue;
      if (states[producers[id]] == State::Open) {
        fail("{}: the graph has a cycle: the node depends on its own output", describe(node));
      }
      visit(producers[id]);
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace onnxrun
