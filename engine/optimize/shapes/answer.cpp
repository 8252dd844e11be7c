#include "optimize/shapes/answer.h"

#include <algorithm>

#include "ops/evaluate.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

bool is_worth_folding(const Graph& graph, const Node& node, const Lowering& lowering, size_t spare_bytes) {
  if (may_draw(node)) return false;
  size_t read = 0;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    if (!graph.values[id].is_constant()) return false;
    read += graph.type(id).bytes();
  }
  // A result far larger than its sources is better made on each run, in memory that others use too.
  constexpr size_t kSmall = size_t{4} << 20;
  size_t made = 0;
  for (const TensorType& type : lowering.outputs) made += type.bytes();
  return made <= std::max({kSmall, 4 * read, spare_bytes});
}

bool is_own_subgraph(const Node& node, const GraphPtr& graph) {
  return std::ranges::any_of(node.attributes, [&](const Attribute& attribute) {
    const auto* subgraph = std::get_if<GraphPtr>(&attribute.value);
    return subgraph != nullptr && *subgraph == graph;
  });
}

}  // namespace

std::optional<Question> question_for(const Graph& graph, const Node& node, const Lowering& lowering,
                                     size_t spare_bytes) {
  if (lowering.expansion) return Question::Expansion;
  if (!lowering.results.empty() || is_worth_folding(graph, node, lowering, spare_bytes))
    return Question::Constants;
  return lowering.evaluator ? std::nullopt : std::optional(Question::Types);
}

Answer answer(Question question, const Graph& graph, const Node& node, const Lowering& lowering, Host& host) {
  Answer result{.expansion = lowering.expansion,
                .is_own_subgraph = is_own_subgraph(node, lowering.expansion)};
  if (question == Question::Types) {
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      result.types.push_back(node.outputs[index] != kNoValue ? lowering.outputs[index]
                                                             : TensorType{.kind = Kind::None});
    }
    result.only_reshapes = only_reshapes(graph, node, lowering);
  } else if (question == Question::Constants) {
    result.tensors = lowering.results.empty() ? evaluate_constant_node(graph, node, host) : lowering.results;
  } else if (!result.is_own_subgraph) {
    for (const Value& value : lowering.expansion->values) {
      if (value.constant) result.tensors.push_back(*value.constant);
    }
  }
  for (const Tensor& tensor : result.tensors) result.types.push_back(tensor.type());
  return result;
}

std::optional<Answer> ask_again(Question question, const Graph& excerpt, Host& host) {
  const Node& node = excerpt.nodes[0];
  try {
    const Lowering lowering = lower(excerpt, node, host, /*shapes_only=*/true);
    const std::optional<Question> now = question_for(excerpt, node, lowering);
    // What has become small enough to fold can still be computed on each run.
    const bool still_runs = question == Question::Types && now == Question::Constants &&
                            lowering.results.empty() && !lowering.evaluator;
    if (now != question && !still_runs) return std::nullopt;
    return answer(question, excerpt, node, lowering, host);
  } catch (const ValueNeeded&) {
    return std::nullopt;
  }
}

bool only_reshapes(const Graph& graph, const Node& node, const Lowering& lowering) {
  if (!lowering.view_offset || node.outputs.size() != 1 || node.outputs[0] == kNoValue) return false;
  const TensorType& input = graph.type(node.inputs[0]);
  const TensorType& output = lowering.outputs[0];
  return input.dtype == output.dtype && input.count() == output.count() && input.count() != 0;
}

bool same_structure(const Graph& a, const Graph& b) {
  const auto same_node = [](const Node& left, const Node& right) {
    return left.inputs == right.inputs && left.outputs == right.outputs && same_operation(left, right);
  };
  return &a == &b || (a.inputs == b.inputs && a.outputs == b.outputs &&
                      std::ranges::equal(a.values, b.values, {}, &Value::is_constant, &Value::is_constant) &&
                      std::ranges::equal(a.nodes, b.nodes, same_node));
}

}  // namespace onnxrun
