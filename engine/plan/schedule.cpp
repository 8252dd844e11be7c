#include "plan/schedule.h"

#include "memory/planner.h"

namespace onnxrun {
namespace {

size_t peak_in_order(const Graph& graph, const Ints& order) {
  std::vector<Lifetime> lifetimes(graph.values.size());
  int32_t step = 0;
  for (const int64_t index : order) {
    for (const ValueId id : graph.nodes[index].inputs) {
      if (id != kNoValue) lifetimes[id].last = step;
    }
    for (const ValueId id : graph.nodes[index].outputs) {
      if (id != kNoValue) lifetimes[id] = {graph.type(id).bytes(), step, step};
    }
    ++step;
  }
  for (const ValueId id : graph.outputs) lifetimes[id].last = step;
  return live_peak(lifetimes);
}

Ints depth_first_order(const Graph& graph) {
  Ints producers(graph.values.size(), -1);
  for (int64_t index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId id : graph.nodes[index].outputs) {
      if (id != kNoValue) producers[id] = index;
    }
  }
  Ints order;
  std::vector<bool> seen(graph.nodes.size());
  std::vector<std::pair<int64_t, size_t>> path;  // a node, and how many of its inputs are done
  const auto enter = [&](ValueId id) {
    if (id == kNoValue || producers[id] < 0 || seen[producers[id]]) return;
    seen[producers[id]] = true;
    path.emplace_back(producers[id], 0);
  };
  for (const ValueId output : graph.outputs) {
    for (enter(output); !path.empty();) {
      auto& [index, done] = path.back();
      if (done < graph.nodes[index].inputs.size()) {
        enter(graph.nodes[index].inputs[done++]);
      } else {
        order.push_back(index);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

size_t unshared_peak(const Graph& graph) { return peak_in_order(graph, iota(std::ssize(graph.nodes))); }

void schedule(Graph& graph) {
  const Ints order = depth_first_order(graph);
  if (peak_in_order(graph, order) >= unshared_peak(graph)) return;
  std::vector<Node> nodes;
  for (const int64_t index : order) nodes.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(nodes);
}

}  // namespace onnxrun
