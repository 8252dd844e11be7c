// scale * conv(x, W, B) + shift = conv(x, scale * W, scale * B + shift), for constants that vary by channel
// alone.
#include <algorithm>
#include <cmath>

#include "optimize/canonical/channel_affine.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

// One value for each channel, if the constant broadcasts so against a convolution's output.
std::vector<float> per_channel(const Editor& editor, ValueId id, const Shape& weights) {
  if (!editor.graph().is_fixed(id) || editor.rank(id) > std::ssize(weights)) return {};
  Shape shape = editor.shape(id);
  shape.insert(shape.begin(), weights.size() - shape.size(), 1);
  if (editor.type(id).count() != shape[1] || (shape[1] != 1 && shape[1] != weights[0])) return {};
  std::vector<float> values = constant_floats(editor, id);
  if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    return {};
  values.resize(weights[0], float{values[0]});
  return values;
}

std::optional<ChannelAffine> as_affine(const Editor& editor, const Node& node, size_t conv_input,
                                       const Shape& weights) {
  if (!is_binary(&node, "Mul") && !is_binary(&node, "Add"))
    return conv_input == 0 ? batch_norm_as_affine(editor, node) : std::nullopt;
  const std::vector<float> values = per_channel(editor, node.inputs[1 - conv_input], weights);
  if (values.empty()) return std::nullopt;
  if (node.op == "Add") return ChannelAffine{{}, values};
  return ChannelAffine{values, std::vector<float>(values.size())};
}

bool fold(Editor& editor, Node& node, size_t conv_input) {
  Graph& graph = editor.graph();
  const Node* conv = editor.sole_producer(node.input(conv_input), "Conv");
  if (conv == nullptr || !graph.is_fixed(conv->input(1)) || !editor.is_float32(conv->input(1))) return false;
  // Each fold copies the weights and the names so far.
  constexpr size_t kMostFolds = 16;
  if (conv->origins.size() > kMostFolds) return false;
  ValueId weights = conv->input(1);
  const auto affine = as_affine(editor, node, conv_input, editor.shape(weights));
  if (!affine) return false;
  const int64_t channels = editor.shape(weights)[0];
  std::vector<float> bias =
      conv->input(2) != kNoValue ? constant_floats(editor, conv->input(2)) : std::vector<float>(channels);
  if (std::ssize(bias) != channels) return false;

  const bool scales = !affine->scale.empty();
  for (int64_t c = 0; c < channels; ++c)
    bias[c] = bias[c] * (scales ? affine->scale[c] : 1) + affine->shift[c];
  if (scales)
    weights = editor.fold("ScaleFilters", {weights, graph.add_constant(Tensor::list(affine->scale))});
  editor.become({"Conv", conv->parameters}, {conv->input(0), weights, graph.add_constant(Tensor::list(bias))},
                {conv});
  return true;
}

}  // namespace

void fold_scales_into_conv(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.outputs.size() == 1 && !fold(editor, node, 0)) fold(editor, node, 1);
  });
}

}  // namespace onnxrun
