// Finds RMSNormalization and LayerNormalization spelled out over the last axes,
//
//   y = d / sqrt(mean(d^2) + epsilon),  which is the latter if  d = x - mean(x)
//
// and then gives them a constant scale and bias that follow, if those span exactly these axes.
#include <algorithm>

#include "optimize/match.h"
#include "optimize/passes.h"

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

// Turns the current node, which is `d / divisor`, into a normalisation if it is one.
bool match_normalisation(Editor& editor, ValueId d, ValueId divisor, Matched matched) {
  const Node* root = editor.sole_producer(divisor, "Sqrt");
  if (root == nullptr || editor.rank(divisor) != editor.rank(d)) return false;
  const Node* sum = editor.sole_producer(root->inputs[0]);
  for (const auto& [spread, constant] : either_order(sum, "Add")) {
    const Node* variance = editor.sole_producer(spread, "ReduceMean");
    const std::optional<float> epsilon = editor.scalar(constant);
    if (!epsilon || variance == nullptr) continue;
    const std::optional<int64_t> axis = first_reduced_axis(editor, *variance);
    if (!axis || editor.type(variance->inputs[0]) != editor.type(d)) continue;
    if (!as_product(editor, variance->inputs[0], matched).is(1, {d, d})) continue;
    matched.insert(matched.begin(), {variance, sum, root});

    const Node* difference = editor.producer(d);
    const Node* mean =
        is_binary(difference, "Sub") ? editor.producer(difference->inputs[1], "ReduceMean") : nullptr;
    const bool centres = mean != nullptr && mean->inputs[0] == difference->inputs[0] &&
                         first_reduced_axis(editor, *mean) == axis;
    if (centres) matched.insert(matched.begin(), {mean, difference});
    const Shape span = shape_from(editor.shape(d), *axis);
    const ValueId ones =
        editor.graph().add_constant(Tensor::of(span, std::vector<float>(element_count(span), 1)));
    editor.become(centres ? "LayerNormalization" : "RMSNormalization", {centres ? mean->inputs[0] : d, ones},
                  {{"axis", *axis}, {"epsilon", *epsilon}}, matched);
    return true;
  }
  return false;
}

// The same for d * (1 / divisor), which is how rsqrt is exported.
bool match_reciprocal_form(Editor& editor, const Node& product) {
  for (const auto& [d, factor] : either_order(&product, "Mul")) {
    const Node* inverse = editor.sole_producer(factor);
    if (inverse == nullptr || editor.rank(factor) != editor.rank(d)) continue;
    const bool inverts = inverse->op == "Reciprocal" ||
                         (is_binary(inverse, "Div") && editor.scalar(inverse->inputs[0]) == 1.0F);
    if (inverts && match_normalisation(editor, d, inverse->inputs.back(), {inverse})) return true;
  }
  return false;
}

void absorb_scale_or_bias(Editor& editor, const Node& node) {
  for (const auto& [normalised, operand] : either_order(&node, node.op)) {
    const Node* norm = editor.sole_producer(normalised, "LayerNormalization");
    if (norm == nullptr && node.op == "Mul") norm = editor.sole_producer(normalised, "RMSNormalization");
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
      match_normalisation(editor, node.inputs[0], node.inputs[1], {});
    } else if (node.op == "Add" || (node.op == "Mul" && !match_reciprocal_form(editor, node))) {
      absorb_scale_or_bias(editor, node);
    }
  });
}

}  // namespace onnxrun
