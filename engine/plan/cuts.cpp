#include "plan/cuts.h"

#include <algorithm>
#include <unordered_set>

#include "ops/table.h"

namespace onnxrun {
namespace {

// Sizes are left where they are, to be folded.
bool can_be_lifted(const Node& node) { return !may_draw(node) && node.op != "Shape" && node.op != "Size"; }

}  // namespace

ValueId Numbering::operator()(ValueId id) {
  if (id == kNoValue) return id;
  const auto [entry, is_new] = numbers_.emplace(id, static_cast<ValueId>(ids_.size()));
  if (is_new) ids_.push_back(id);
  return entry->second;
}

ValueIds Numbering::operator()(ValueIds ids) {
  for (ValueId& id : ids) id = (*this)(id);
  return ids;
}

Graph extract(const Graph& whole, std::vector<Node> nodes, const ValueIds& inputs, const ValueIds& outputs) {
  Numbering number;
  Graph part{.nodes = std::move(nodes), .inputs = number(inputs), .outputs = number(outputs)};
  for (Node& node : part.nodes) {
    node.inputs = number(std::move(node.inputs));
    node.outputs = number(std::move(node.outputs));
  }
  part.values.reserve(number.ids().size());
  for (const ValueId id : number.ids()) part.values.push_back(whole.values[id]);
  remove_dead_nodes(part);
  return part;
}

ValueIds needs_of(const Graph& whole, const std::vector<Node>& nodes, const ValueIds& outputs) {
  std::unordered_set<ValueId> known{kNoValue};
  ValueIds needs;
  const auto read = [&](ValueId id) {
    if (known.insert(id).second && !whole.is_fixed(id)) needs.push_back(id);
  };
  for (const Node& node : nodes) {
    std::ranges::for_each(node.inputs, read);
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  std::ranges::for_each(outputs, read);
  return needs;
}

std::vector<GraphPtr> split_graph(const Graph& graph, size_t most_nodes) {
  std::vector<GraphPtr> pieces;
  ValueIds outputs = graph.outputs;
  for (size_t end = graph.nodes.size(); end > 0;) {
    const size_t begin = end - std::min(end, most_nodes);
    std::vector<Node> nodes(graph.nodes.begin() + begin, graph.nodes.begin() + end);
    ValueIds inputs = begin == 0 ? graph.inputs : needs_of(graph, nodes, outputs);
    pieces.push_back(std::make_shared<Graph>(extract(graph, std::move(nodes), inputs, outputs)));
    outputs = std::move(inputs);
    end = begin;
  }
  std::ranges::reverse(pieces);
  return pieces;
}

Graph lift_invariants(Graph& body, size_t unchanging) {
  std::vector<bool> is_invariant(body.values.size());
  for (const ValueId id : std::span(body.inputs).last(unchanging)) is_invariant[id] = true;
  const auto is_known = [&](ValueId id) { return id == kNoValue || is_invariant[id] || body.is_fixed(id); };

  std::vector<Node> lifted;
  std::vector<Node> kept;
  for (Node& node : body.nodes) {
    const bool lifts = std::ranges::all_of(node.inputs, is_known) && can_be_lifted(node);
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) is_invariant[id] = lifts;
    }
    (lifts ? lifted : kept).push_back(std::move(node));
  }
  ValueIds results = needs_of(body, kept, body.outputs);
  std::erase_if(results, [&](ValueId id) { return std::ranges::count(body.inputs, id) != 0; });
  Graph prelude = extract(body, std::move(lifted), body.inputs, results);
  body.nodes = std::move(kept);
  body.inputs.insert(body.inputs.end(), results.begin(), results.end());
  return prelude;
}

}  // namespace onnxrun
