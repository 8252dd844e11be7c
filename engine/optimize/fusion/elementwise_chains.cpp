// Merges elementwise nodes into FusedElementwise, so that the values between them never leave the cache.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ops/elementwise/formula.h"
#include "ops/parameters.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

// These keep the program within kernels::kLongestProgram.
constexpr size_t kMostNodes = 24;
constexpr size_t kMostOperands = 56;
// A chain keeps all its inputs alive until it runs, which a long sum of branches could not afford.
constexpr size_t kMostLargeInputs = 4;

constexpr int kUnread = -1;
constexpr int kOutside = -2;

// Only the last node's result is read from outside, so the whole chain can run in that node's place.
struct Chain {
  std::vector<size_t> nodes;  // the last one first
  int64_t count = 0;          // of the result's elements
  size_t operands = 0;
  ValueIds large_inputs;
};

// The node computes with float32, and its inputs broadcast to its output by NumPy's rule.
bool can_fuse(const Graph& graph, const Node& node) {
  if (!elementwise::has_formula(node) || node.outputs.size() != 1 || node.outputs[0] == kNoValue)
    return false;
  const TensorType& result = graph.type(node.outputs[0]);
  bool has_float32 = result.dtype == DataType::Float32;
  Shape shape;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    const TensorType& type = graph.type(id);
    if (type.dtype == DataType::String) return false;
    if (node.opset < 7 && type.count() != 1 && type.shape != result.shape) return false;
    has_float32 |= type.dtype == DataType::Float32;
    shape = broadcast(shape, type.shape);
  }
  return has_float32 && result.count() > 0 && shape == result.shape;
}

Chain extended(Chain chain, const Graph& graph, size_t index) {
  const Node& node = graph.nodes[index];
  chain.nodes.push_back(index);
  chain.operands += node.inputs.size();
  std::erase(chain.large_inputs, node.outputs[0]);
  for (const ValueId id : node.inputs) {
    const bool is_large = id != kNoValue && chain.count > 1 && graph.type(id).count() == chain.count &&
                          !graph.values[id].is_constant();
    if (is_large && std::ranges::count(chain.large_inputs, id) == 0) chain.large_inputs.push_back(id);
  }
  return chain;
}

bool is_within_bounds(const Chain& chain) {
  return chain.nodes.size() <= kMostNodes && chain.operands <= kMostOperands &&
         chain.large_inputs.size() <= kMostLargeInputs;
}

// Going backwards, a node joins the chain that holds all its readers, or else starts a new one.
std::vector<Chain> find_chains(const Graph& graph) {
  std::vector<Chain> chains;
  std::vector<int> read_by(graph.values.size(), kUnread);
  for (const ValueId id : graph.outputs) read_by[id] = kOutside;

  const auto place = [&](size_t index) {
    const ValueId output = graph.nodes[index].outputs[0];
    const int64_t count = graph.type(output).count();
    // A smaller result would be computed again for each element that it is broadcast to.
    if (const int reader = read_by[output]; reader >= 0 && chains[reader].count == count) {
      if (Chain longer = extended(chains[reader], graph, index); is_within_bounds(longer)) {
        chains[reader] = std::move(longer);
        return reader;
      }
    }
    chains.push_back(extended({.count = count}, graph, index));
    return static_cast<int>(chains.size()) - 1;
  };
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const int chain = can_fuse(graph, graph.nodes[index]) ? place(index) : kOutside;
    for (const ValueId id : graph.nodes[index].inputs) {
      if (id != kNoValue) read_by[id] = read_by[id] == kUnread || read_by[id] == chain ? chain : kOutside;
    }
  }
  return chains;
}

// Leaves the nodes before the last one empty.
void fuse(Graph& graph, const Chain& chain) {
  Node fused{"FusedElementwise", {}, graph.nodes[chain.nodes.front()].outputs};
  Graph body;
  std::unordered_map<ValueId, ValueId> inner;
  for (auto index = chain.nodes.rbegin(); index != chain.nodes.rend(); ++index) {
    Node node = std::exchange(graph.nodes[*index], {});
    add_origins(fused, node);
    for (ValueId& id : node.inputs) {
      if (id == kNoValue) continue;
      if (!inner.contains(id)) {
        fused.inputs.push_back(id);
        body.inputs.push_back(inner[id] = body.add_value({.type = graph.type(id)}));
        // A formula may be simpler for a known number, as a square is than a power.
        if (graph.constant(id) != nullptr && graph.type(id).count() == 1)
          body.values.back().constant = *graph.constant(id);
      }
      id = inner[id];
    }
    const ValueId output = node.outputs[0];
    node.outputs[0] = inner[output] = body.add_value({.type = graph.type(output)});
    body.nodes.push_back(std::move(node));
  }
  body.outputs = body.nodes.back().outputs;
  fused.parameters = Parameters::of(ChainParameters{std::make_shared<const Graph>(std::move(body))});
  graph.nodes[chain.nodes.front()] = std::move(fused);
}

}  // namespace

void fuse_elementwise_chains(const Draft& draft) {
  Graph& graph = draft.graph;
  for (const Chain& chain : find_chains(graph)) {
    if (chain.nodes.size() > 1) fuse(graph, chain);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op.empty(); });
}

}  // namespace onnxrun
