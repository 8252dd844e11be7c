// Finds RMSNormalization and LayerNormalization spelled out over the last axes, and then gives them a
// constant scale and bias that follow, if those span exactly these axes.
#include <algorithm>

#include "ops/parameters.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

const Variable sample;
const Variable d;
const Number epsilon;

const Pattern kVariance = call("ReduceMean", d* d);
const Pattern kDeviation = call("Sqrt", kVariance + epsilon);
const Pattern kMean = shared(call("ReduceMean", sample));
const Pattern kCentred = sample - kMean;  // d, in a LayerNormalization

// The first of the trailing axes that a mean reduces, if it reduces no others and keeps their places.
std::optional<int64_t> first_reduced_axis(const Editor& editor, const Node& mean) {
  const Shape input = editor.shape(mean.inputs[0]);
  const Shape output = editor.shape(mean.outputs[0]);
  if (input.size() != output.size() || input == output) return std::nullopt;
  const int64_t axis = std::ranges::mismatch(input, output).in1 - input.begin();
  return element_count(output, axis, std::ssize(output)) == 1 ? std::optional(axis) : std::nullopt;
}

Shape shape_from(const Shape& shape, int64_t axis) { return {shape.begin() + axis, shape.end()}; }

ValueId ones(Editor& editor, const Shape& shape) {
  return editor.graph().add_constant(Tensor::of(shape, std::vector<float>(element_count(shape), 1)));
}

std::optional<Match> match_quotient(const Editor& editor, const Node& node) {
  if (node.op == "Div") return match(editor, node, d / kDeviation);
  // As rsqrt is exported. The factors are taken as they stand, since `d` may itself be a product.
  for (const Pattern& inverse : {call("Reciprocal", kDeviation), 1 / kDeviation}) {
    for (const Pattern& product : {call("Mul", {d, inverse}), call("Mul", {inverse, d})}) {
      if (auto found = match(editor, node, product)) return found;
    }
  }
  return std::nullopt;
}

bool recognise_normalisation(Editor& editor, const Node& node) {
  const std::optional<Match> found = match_quotient(editor, node);
  if (!found) return false;
  ValueId input = (*found)[d];
  const Node& variance = found->node(kVariance);
  const std::optional<int64_t> axis = first_reduced_axis(editor, variance);
  if (!axis || editor.type(variance.inputs[0]) != editor.type(input) ||
      editor.type(node.outputs[0]) != editor.type(input)) {
    return false;
  }
  Matched matched = found->nodes;
  const Node* difference = editor.producer(input);
  const std::optional<Match> centred = difference ? match(editor, *difference, kCentred) : std::nullopt;
  const bool centres = centred && first_reduced_axis(editor, centred->node(kMean)) == axis;
  if (centres) {
    matched.insert(matched.begin(), {&centred->node(kMean), difference});
    input = (*centred)[sample];
  }
  editor.become({centres ? "LayerNormalization" : "RMSNormalization",
                 NormalizationParameters{*axis, (*found)[epsilon]}},
                {input, ones(editor, {})}, matched);
  return true;
}

bool is_all_ones(const Editor& editor, ValueId id) {
  const std::vector<float> values = constant_floats(editor, id);
  return !values.empty() && std::ranges::count(values, 1.0F) == std::ssize(values);
}

void absorb_scale_or_bias(Editor& editor, const Node& node) {
  for (const auto& [normalised, operand] : either_order(&node, node.op)) {
    const Node* norm = editor.sole_producer(normalised, "LayerNormalization");
    if (norm == nullptr && node.op == "Mul") norm = editor.sole_producer(normalised, "RMSNormalization");
    if (norm == nullptr || norm->input(2) != kNoValue || !editor.graph().is_fixed(operand)) continue;
    if (editor.type(normalised) != editor.type(node.outputs[0])) continue;
    const Shape span = shape_from(editor.shape(normalised), norm->as<NormalizationParameters>()->axis);
    const Shape given = editor.shape(operand);
    if (given.size() < span.size() || element_count(given) != element_count(span) ||
        shape_from(given, given.size() - span.size()) != span) {
      continue;
    }
    const ValueId scale = norm->inputs[1];
    const bool scale_spans = editor.type(scale).count() == element_count(span);
    if ((node.op == "Mul" || !scale_spans) && !is_all_ones(editor, scale)) continue;

    Node fused = *norm;
    fused.inputs.resize(1);
    if (node.op == "Add") fused.inputs.push_back(scale_spans ? scale : ones(editor, span));
    fused.inputs.push_back(editor.reshape(operand, {span.begin(), span.end()}));
    return editor.become(std::move(fused));
  }
}

}  // namespace

void recognise_layer_norm(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if ((node.op != "Div" && node.op != "Mul" && node.op != "Add") || !editor.is_float32(node.outputs[0]))
      return;
    if (node.op != "Add" && recognise_normalisation(editor, node)) return;
    if (node.op != "Div") absorb_scale_or_bias(editor, node);
  });
}

}  // namespace onnxrun
