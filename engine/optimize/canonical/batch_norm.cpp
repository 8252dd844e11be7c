// BatchNormalization with constant statistics becomes Mul and Add, which work in any layout and fuse with
// others.
#include <cmath>

#include "ops/parameters.h"
#include "optimize/canonical/channel_affine.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {

std::optional<ChannelAffine> batch_norm_as_affine(const Editor& editor, const Node& node) {
  const auto* norm = node.as<BatchNormParameters>();
  if (norm == nullptr || !norm->by_channel || node.outputs.size() != 1) return std::nullopt;
  std::vector<std::vector<float>> parameters;
  for (size_t index = 1; index < 5; ++index) {
    parameters.push_back(constant_floats(editor, node.inputs[index]));
    if (parameters.back().empty()) return std::nullopt;
  }
  const int64_t channels = std::ssize(parameters[0]);
  const double epsilon = norm->epsilon;
  ChannelAffine affine;
  for (int64_t c = 0; c < channels; ++c) {
    const double scale = parameters[0][c] / std::sqrt(parameters[3][c] + epsilon);
    affine.scale.push_back(static_cast<float>(scale));
    affine.shift.push_back(static_cast<float>(parameters[1][c] - parameters[2][c] * scale));
    if (!std::isfinite(affine.scale[c]) || !std::isfinite(affine.shift[c])) return std::nullopt;
  }
  return affine;
}

void expand_batch_norm(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    const ValueId x = node.input(0);
    const auto affine = batch_norm_as_affine(editor, node);
    if (!affine || !editor.is_float32(x) || editor.rank(x) < 2) return;
    Shape shape(editor.rank(x) - 1, 1);
    shape[0] = std::ssize(affine->scale);
    const ValueId scale = editor.graph().add_constant(Tensor::of(shape, affine->scale));
    const ValueId shift = editor.graph().add_constant(Tensor::of(shape, affine->shift));
    editor.become("Add", {editor.add_like(x, "Mul", {x, scale}), shift});
  });
}

}  // namespace onnxrun
