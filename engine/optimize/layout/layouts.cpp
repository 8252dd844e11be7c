// Convolutions are made to work channels-last, between two transposes. Each transpose then sinks below the
// nodes whose operators can work in any order of axes, until it meets its inverse or a node that cannot. So a
// network changes layout at its edges only, and the transposes that a model has of its own go the same way.
#include <algorithm>
#include <map>

#include "ops/parameters.h"
#include "ops/table.h"
#include "optimize/layout/transposition.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

using Wish = LayoutRule::Wish;

// Of the layouts of the inputs that hold at least `least` elements, the one that leaves the least to
// transpose.
std::optional<Ints> common_layout(const Editor& editor, const Node& node, int64_t least) {
  const int64_t rank = editor.rank(node.outputs[0]);
  const auto cost = [&](const Ints& layout) {
    int64_t moved = 0;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && !lies_in(editor, id, layout)) moved += editor.type(id).count();
    }
    return moved;
  };
  for (const ValueId id : node.inputs) {
    if (id != kNoValue && (editor.rank(id) > rank || editor.type(id).count() == 0)) return std::nullopt;
  }
  std::map<Ints, int64_t> costs;
  for (const ValueId id : node.inputs) {
    const std::optional<Ints> layout = layout_of(editor, id);
    if (layout && editor.rank(id) == rank && editor.type(id).count() >= least && !costs.contains(*layout)) {
      costs[*layout] = cost(*layout);
    }
  }
  const auto best = std::ranges::min_element(costs, {}, [](const auto& entry) { return entry.second; });
  if (best == costs.end() || best->second > cost(iota(rank))) return std::nullopt;
  return best->first;
}

void store_all_in(Editor& editor, ValueIds& inputs, const Ints& layout) {
  for (ValueId& id : inputs) {
    if (id != kNoValue && editor.rank(id) > 0) id = stored_as(editor, id, layout);
  }
}

void elementwise(Editor& editor, const Node& node) {
  constexpr int kNumpyBroadcasting = 7;
  if (node.opset < kNumpyBroadcasting && node.inputs.size() > 1) return;
  const auto layout = common_layout(editor, node, editor.type(node.outputs[0]).count());
  if (!layout) return;
  Node stored = node;
  store_all_in(editor, stored.inputs, *layout);
  produce_in(editor, node, std::move(stored), *layout);
}

// Heads are read through strides, where that leaves the kernel whole vectors to read.
void attention(Editor& editor, const Node& node, AttentionParameters parameters) {
  if (!parameters.output_layout.empty()) return;
  Node stored = node;
  const int64_t last = editor.rank(node.outputs[0]) - 1;
  for (size_t index = 0; index < parameters.layouts.size(); ++index) {
    const std::optional<Ints> layout = layout_of(editor, node.inputs[index]);
    if (!layout || !parameters.layouts[index].empty()) continue;
    if ((*layout)[last] != last && (index != 1 || (*layout)[last - 1] != last)) continue;
    stored.inputs[index] = stored_as(editor, node.inputs[index], *layout);
    parameters.layouts[index] = *layout;
  }
  const Ints layout = parameters.layouts[0];
  const bool follows_queries = !layout.empty() && layout.back() == last;
  if (follows_queries) parameters.output_layout = layout;
  stored.parameters = Parameters::of(std::move(parameters));
  if (follows_queries) return produce_in(editor, node, std::move(stored), layout);
  editor.become(std::move(stored));
}

std::optional<Ints> wished_layout(const Editor& editor, const Node& node, Wish wish) {
  const ValueId input = node.inputs[0];
  if (wish == Wish::FollowsAllInputs) return common_layout(editor, node, 1);
  if (wish == Wish::FollowsInput) return layout_of(editor, input);
  if (editor.type(input).count() == 0) return std::nullopt;
  const Ints layout = channels_last(editor.rank(input));
  const bool suits =
      wish == Wish::ChannelsLast || (layout_of(editor, input) && lies_in(editor, input, layout));
  return suits ? std::optional(layout) : std::nullopt;
}

void follow_operators_rule(Editor& editor, const Node& node) {
  const LayoutRule rule = editor.ask(node).layout;
  const std::optional<Ints> layout = rule.in ? wished_layout(editor, node, rule.wish) : std::nullopt;
  const std::optional<Relaid> relaid = layout ? rule.in(*layout) : std::nullopt;
  if (!relaid) return;
  Node stored = node;
  if (!relaid->op.empty()) stored.op = relaid->op;
  if (relaid->parameters) stored.parameters = relaid->parameters;
  if (rule.wish == Wish::FollowsAllInputs) {
    store_all_in(editor, stored.inputs, *layout);
  } else {
    stored.inputs[0] = stored_as(editor, node.inputs[0], *layout);
  }
  produce_in(editor, node, std::move(stored), relaid->output_layout.value_or(*layout));
}

void choose_layout(Editor& editor, const Node& node) {
  if (node.outputs.size() != 1 || editor.type(node.outputs[0]).count() == 0) return;
  if (node.op == "View") return sink_below_reshape(editor, node);
  if (node.op == "Transpose") return merge_transposes(editor, node);
  if (const auto* parameters = node.as<AttentionParameters>()) return attention(editor, node, *parameters);
  const bool reads_transpose = std::ranges::any_of(
      node.inputs, [&](ValueId id) { return editor.producer(id, "Transpose") != nullptr; });
  if (!operator_of(node).is(Elementwise)) {
    if (reads_transpose || node.parameters) follow_operators_rule(editor, node);
  } else if (reads_transpose) {
    elementwise(editor, node);
  }
}

}  // namespace

void choose_layouts(const Draft& draft) {
  Editor::apply(draft, choose_layout);
  // A transpose that moves nothing has served its purpose as a record of where the axes went.
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op != "Transpose") return;
    if (is_a_reshape(editor, node)) return editor.forward(node.inputs[0]);
    merge_across_reshape(editor, node);
  });
}

}  // namespace onnxrun
