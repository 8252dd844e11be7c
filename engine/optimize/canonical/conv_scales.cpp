// scale * conv(x, W, B) + shift = conv(x, scale * W, scale * B + shift), for constants that vary by channel
// alone. The weights are copied, as another Conv may share them.
#include <algorithm>
#include <cmath>

#include "core/system/threads.h"
#include "optimize/canonical/channel_affine.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

// One value for each channel, if the constant broadcasts so against a convolution's output.
std::vector<float> per_channel(const Graph& graph, ValueId id, const Shape& weights) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || constant->rank() > std::ssize(weights)) return {};
  Shape shape = constant->shape();
  shape.insert(shape.begin(), weights.size() - shape.size(), 1);
  if (constant->count() != shape[1] || (shape[1] != 1 && shape[1] != weights[0])) return {};
  std::vector<float> values = constant_floats(graph, id);
  if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    return {};
  values.resize(weights[0], float{values[0]});
  return values;
}

std::optional<ChannelAffine> as_affine(const Graph& graph, const Node& node, size_t conv_input,
                                       const Shape& weights) {
  if (node.op == "BatchNormalization") {
    return conv_input == 0 ? batch_norm_as_affine(graph, node, weights[0]) : std::nullopt;
  }
  if (!is_binary(&node, "Mul") && !is_binary(&node, "Add")) return std::nullopt;
  const std::vector<float> values = per_channel(graph, node.inputs[1 - conv_input], weights);
  if (values.empty()) return std::nullopt;
  if (node.op == "Add") return ChannelAffine{{}, values};
  return ChannelAffine{values, std::vector<float>(values.size())};
}

Tensor scale_filters(const Tensor& weights, const std::vector<float>& scale) {
  Tensor scaled = Tensor::uninitialized(DataType::Float32, weights.shape());
  const int64_t size = weights.count() / std::ssize(scale);
  const auto* source = reinterpret_cast<const UnalignedFloat*>(weights.data());
  auto* target = scaled.mutable_data<float>();
  parallel_ranges(std::ssize(scale), size, [&](int64_t begin, int64_t end) {
    for (int64_t filter = begin; filter < end; ++filter) {
      for (int64_t i = filter * size; i < (filter + 1) * size; ++i) target[i] = source[i] * scale[filter];
    }
  });
  weights.evict();
  return scaled;
}

bool fold(Editor& editor, Node& node, size_t conv_input) {
  Graph& graph = editor.graph();
  const Node* conv = editor.sole_producer(node.input(conv_input), "Conv");
  if (conv == nullptr || conv->inputs.size() > 3 || graph.constant(conv->input(1)) == nullptr) return false;
  // Each fold copies the weights and the names so far.
  constexpr size_t kMostFolds = 16;
  if (conv->origins.size() > kMostFolds) return false;
  const Tensor weights = *graph.constant(conv->input(1));
  if (weights.dtype() != DataType::Float32 || weights.rank() < 3 || weights.count() == 0) return false;
  const int64_t channels = weights.shape()[0];
  std::vector<float> bias(channels);
  if (conv->input(2) != kNoValue) {
    bias = constant_floats(graph, conv->input(2));
    if (bias.empty() || graph.shape(conv->input(2)) != Shape{channels}) return false;
  }
  const auto affine = as_affine(graph, node, conv_input, weights.shape());
  if (!affine) return false;

  const bool scales = !affine->scale.empty();
  for (int64_t c = 0; c < channels; ++c)
    bias[c] = bias[c] * (scales ? affine->scale[c] : 1) + affine->shift[c];
  const ValueId new_weights =
      scales ? graph.add_constant(scale_filters(weights, affine->scale)) : conv->input(1);
  editor.become("Conv", {conv->input(0), new_weights, graph.add_constant(Tensor::list(bias))},
                conv->attributes, {conv}, conv->opset);
  return true;
}

}  // namespace

void fold_scales_into_conv(Graph& graph) {
  Editor::apply(graph, [](Editor& editor, Node& node) {
    if (node.outputs.size() != 1) return;
    with_context([&] { return describe(node); },
                 [&] { return fold(editor, node, 0) || fold(editor, node, 1); });
  });
}

}  // namespace onnxrun
