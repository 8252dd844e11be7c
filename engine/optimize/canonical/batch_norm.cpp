// BatchNormalization with constant statistics becomes Mul and Add, which work in any layout and fuse with
// others.
#include <cmath>

#include "optimize/canonical/channel_affine.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {

std::optional<ChannelAffine> batch_norm_as_affine(const Graph& graph, const Node& node, int64_t channels) {
  if (node.op != "BatchNormalization" || node.inputs.size() != 5 || node.outputs.size() != 1)
    return std::nullopt;
  for (const auto& [name, value] : node.attributes) {
    const bool infers = name == "epsilon" || name == "momentum" ||
                        ((name == "spatial" || name == "is_test") && value == Attribute::Value(int64_t{1})) ||
                        (name == "training_mode" && value == Attribute::Value(int64_t{0}));
    if (!infers) return std::nullopt;
  }
  std::vector<std::vector<float>> parameters;
  for (size_t index = 1; index < 5; ++index) {
    parameters.push_back(constant_floats(graph, node.inputs[index]));
    if (parameters.back().empty() || graph.shape(node.inputs[index]) != Shape{channels}) return std::nullopt;
  }
  const double epsilon = node.attributes.get("epsilon", 1e-5F);
  ChannelAffine affine;
  for (int64_t c = 0; c < channels; ++c) {
    const double scale = parameters[0][c] / std::sqrt(parameters[3][c] + epsilon);
    affine.scale.push_back(static_cast<float>(scale));
    affine.shift.push_back(static_cast<float>(parameters[1][c] - parameters[2][c] * scale));
    if (!std::isfinite(affine.scale[c]) || !std::isfinite(affine.shift[c])) return std::nullopt;
  }
  return affine;
}

void expand_batch_norm(Graph& graph) {
  Editor::apply(graph, [&](Editor& editor, Node& node) {
    const ValueId x = node.input(0);
    if (node.op != "BatchNormalization" || !editor.is_float32(x) || editor.rank(x) < 2) return;
    Shape shape(editor.rank(x) - 1, 1);
    shape[0] = editor.shape(x)[1];
    const auto affine = batch_norm_as_affine(graph, node, shape[0]);
    if (!affine) return;
    const ValueId scale = graph.add_constant(Tensor::of(shape, affine->scale));
    const ValueId shift = graph.add_constant(Tensor::of(shape, affine->shift));
    editor.become("Add", {editor.add("Mul", {x, scale}, {}, editor.type(x)), shift}, {});
  });
}

}  // namespace onnxrun
