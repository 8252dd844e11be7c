// A value that a Loop carries unchanged, as Keras does its weights, becomes one that the body captures. If it
// is a constant, the body can then pack it.
#include <algorithm>
#include <unordered_map>

#include "optimize/passes.h"

namespace onnxrun {
namespace {

// Loop(trips, condition, carried...) has the body (trip, condition, carried...) -> (condition, carried...).
constexpr size_t kFirstCarried = 2;

// Which of the carried values the body hands back as it got them.
std::vector<size_t> unchanged_values(const Graph& body, size_t carried) {
  std::unordered_map<ValueId, ValueId> originals;
  const auto original = [&](ValueId id) { return originals.contains(id) ? originals.at(id) : id; };
  for (const Node& node : body.nodes) {
    if (node.op == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1)
      originals[node.outputs[0]] = original(node.inputs[0]);
  }
  std::vector<size_t> unchanged;
  for (size_t index = 0; index < carried; ++index) {
    if (original(body.outputs[1 + index]) == body.inputs[kFirstCarried + index]) unchanged.push_back(index);
  }
  return unchanged;
}

void move_to_end(ValueIds& ids, size_t index) {
  std::rotate(ids.begin() + index, ids.begin() + index + 1, ids.end());
}

void capture_unchanged(Node& loop, std::vector<Node>& nodes) {
  const GraphPtr* given =
      loop.attributes.has("body") ? std::get_if<GraphPtr>(loop.attributes.find("body")) : nullptr;
  // A malformed node is its operator's to refuse.
  if (given == nullptr || loop.inputs.size() < kFirstCarried + loop.captures) return;
  const size_t carried = loop.inputs.size() - loop.captures - kFirstCarried;
  if ((*given)->inputs.size() != loop.inputs.size() || loop.outputs.size() < carried ||
      (*given)->outputs.size() != 1 + loop.outputs.size()) {
    return;
  }
  const std::vector<size_t> unchanged = unchanged_values(**given, carried);
  if (unchanged.empty()) return;

  Graph body = **given;
  for (auto index = unchanged.rbegin(); index != unchanged.rend(); ++index) {
    const ValueId value = loop.inputs[kFirstCarried + *index];
    if (value == kNoValue) continue;
    nodes.push_back(
        {.op = "Identity", .inputs = {value}, .outputs = {loop.outputs[*index]}, .origins = loop.origins});
    move_to_end(loop.inputs, kFirstCarried + *index);
    move_to_end(body.inputs, kFirstCarried + *index);
    ++loop.captures;
    loop.outputs.erase(loop.outputs.begin() + *index);
    body.outputs.erase(body.outputs.begin() + 1 + *index);
    if (!body.declared_outputs.empty())
      body.declared_outputs.erase(body.declared_outputs.begin() + 1 + *index);
  }
  loop.attributes.set("body", std::make_shared<const Graph>(std::move(body)));
}

}  // namespace

void capture_loop_constants(Graph& graph) {
  if (std::ranges::count(graph.nodes, "Loop", &Node::op) == 0) return;
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (node.op == "Loop") capture_unchanged(node, nodes);
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace onnxrun
