#include "ops/table.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "graph/graph.h"
#include "ops/contrib/left_out.h"

namespace onnxrun {
namespace {

std::shared_mutex table_mutex;  // a program may register an operator at any time

std::unordered_map<std::string_view, Operator>& table() {
  static std::unordered_map<std::string_view, Operator> rows;
  return rows;
}

using NodesByProblem = std::map<std::string, std::vector<const Node*>>;

void collect_unsupported(const Graph& graph, NodesByProblem& found) {
  for (const Node& node : graph.nodes) {
    const Operator* row = find_operator(node.op);
    if (const LeftOut* left_out = row == nullptr ? find_left_out(node.op) : nullptr) {
      const std::string name = left_out->names.empty() ? format("{}.*", left_out->domain) : node.op;
      found[format("{}: {}", name, left_out->reason)].push_back(&node);
    } else if (row == nullptr || row->is(Internal)) {
      found[node.op].push_back(&node);
    } else if (node.opset < row->since) {
      found[format("{} in opset {}, as it begins with opset {}", node.op, node.opset, row->since)].push_back(
          &node);
    }
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<GraphPtr>(&attribute.value))
        collect_unsupported(**subgraph, found);
    }
  }
}

}  // namespace

OperatorRows::OperatorRows(std::initializer_list<Operator> rows) {
  const std::scoped_lock lock(table_mutex);
  for (const Operator& row : rows) {
    require(table().emplace(row.name, row).second, "internal error: {} has two rows", row.name);
  }
}

const Operator* find_operator(std::string_view name) {
  const std::shared_lock lock(table_mutex);
  const auto found = table().find(name);
  return found == table().end() ? nullptr : &found->second;
}

const Operator& operator_of(const Node& node) {
  const Operator* row = find_operator(node.op);
  if (row == nullptr) fail("the operator {} is not supported", node.op);
  return *row;
}

bool may_draw(const Node& node) {
  const bool may_train = node.op == "Dropout" && node.input(2) != kNoValue;
  return may_train || operator_of(node).is(Random) ||
         std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
           const auto* subgraph = std::get_if<GraphPtr>(&attribute.value);
           return subgraph != nullptr && std::ranges::any_of((*subgraph)->nodes, may_draw);
         });
}

std::vector<Operator> public_operators() {
  const std::shared_lock lock(table_mutex);
  std::vector<Operator> rows;
  for (const auto& [name, row] : table()) {
    if (!row.is(Internal)) rows.push_back(row);
  }
  std::ranges::sort(rows, {}, &Operator::name);
  return rows;
}

std::vector<std::string> unsupported_operators(const Graph& graph) {
  NodesByProblem found;
  collect_unsupported(graph, found);
  std::vector<std::string> lines;
  for (const auto& [problem, nodes] : found) {
    const std::string first = nodes[0]->origins.empty() ? "" : nodes[0]->origins[0];
    lines.push_back(nodes.size() == 1 ? format("{} (node \"{}\")", problem, first)
                                      : format("{} ({} nodes, first \"{}\")", problem, nodes.size(), first));
  }
  return lines;
}

}  // namespace onnxrun
