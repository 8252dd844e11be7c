// Finds LayerNormalization spelled out over the last axes,
//
//   d = x - mean(x);  y = d / sqrt(mean(d^2) + epsilon)
//
// and then gives it a constant scale and bias that follow, if they span exactly those axes.
#include <algorithm>

#include "rewrite/match.h"
#include "rewrite/passes.h"

namespace onnxrun {
namespace {

// The first of the trailing axes that a mean reduces, if it reduces no others and keeps their places.
std::optional<int64_t> first_reduced_axis(const Editor& editor, const Node& mean) {
  const Shape input = editor.shape(mean.inputs[0]);
  const Shape output = editor.shape(mean.outputs[0]);
  if (input.size() != output.size() || input == output) return std::nullopt;
  const int64_t axis = std::ranges::mismatch(input, output).in1 - input.begin();
  return element_count(output, axis, std::ssize(output)) == 1 ? std::optional(axis) : std::nullopt;
}

Shape shape_from(const Shape& shape, int64_t axis) { return {shape.begin() + axis, shape.end()}; }

void match_normalisation(Editor& editor, const Node& division) {
  const ValueId centred = division.inputs[0];
  const Node* difference = editor.producer(centred);
  const Node* root = editor.sole_producer(division.inputs[1], "Sqrt");
  if (!is_binary(difference, "Sub") || root == nullptr) return;
  const ValueId x = difference->inputs[0];
  const Node* mean = editor.producer(difference->inputs[1], "ReduceMean");
  if (mean == nullptr || mean->inputs[0] != x || editor.type(x) != editor.type(division.outputs[0])) return;
  const std::optional<int64_t> axis = first_reduced_axis(editor, *mean);

  const Node* sum = editor.sole_producer(root->inputs[0]);
  for (const auto& [spread, constant] : either_order(sum, "Add")) {
    const Node* variance = editor.sole_producer(spread, "ReduceMean");
    const std::optional<float> epsilon = editor.scalar(constant);
    if (!axis || !epsilon || variance == nullptr || first_reduced_axis(editor, *variance) != axis) continue;
    if (editor.rank(spread) != editor.rank(x)) continue;
    Matched matched{mean, difference, variance, sum, root};
    if (!as_product(editor, variance->inputs[0], matched).is(1, {centred, centred})) continue;
    const Shape normalised = shape_from(editor.shape(x), *axis);
    const Tensor ones = Tensor::of(normalised, std::vector<float>(element_count(normalised), 1));
    return editor.become("LayerNormalization", {x, editor.graph().add_constant(ones)},
                         {{"axis", *axis}, {"epsilon", *epsilon}}, matched);
  }
}

void absorb_scale_or_bias(Editor& editor, const Node& node) {
  for (const auto& [normalised, operand] : either_order(&node, node.op)) {
    const Node* norm = editor.sole_producer(normalised, "LayerNormalization");
    if (norm == nullptr || norm->input(2) != kNoValue || editor.graph().constant(operand) == nullptr)
      continue;
    if (editor.type(normalised) != editor.type(node.outputs[0])) continue;
    const int64_t axis = normalize_axis(norm->attributes.get<int64_t>("axis", -1), editor.rank(normalised));
    const Shape span = shape_from(editor.shape(normalised), axis);
    const Shape given = editor.shape(operand);
    if (given.size() < span.size() || element_count(given) != element_count(span) ||
        shape_from(given, given.size() - span.size()) != span) {
      continue;
    }
    ValueIds inputs{norm->inputs[0], norm->inputs[1]};
    if (node.op == "Mul") {
      const std::vector<float> scale = constant_floats(editor.graph(), inputs[1]);
      if (scale.empty() || std::ranges::count(scale, 1.0F) != std::ssize(scale)) continue;
      inputs.pop_back();
    }
    inputs.push_back(editor.reshape(operand, span));
    return editor.become(norm->op, inputs, norm->attributes, {norm});
  }
}

}  // namespace

void recognise_layer_norm(Graph& graph) {
  Editor::apply(graph, [](Editor& editor, Node& node) {
    if (!editor.is_float32(node.outputs[0])) return;
    if (is_binary(&node, "Div")) {
      match_normalisation(editor, node);
    } else if (node.op == "Mul" || node.op == "Add") {
      absorb_scale_or_bias(editor, node);
    }
  });
}

}  // namespace onnxrun
