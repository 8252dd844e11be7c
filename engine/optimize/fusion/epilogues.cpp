// Linear and the channels-last convolutions compute pool(activation(product + bias + residual)) in one pass.
// Each part is taken from the node that follows, provided that no later part is there already.
#include <algorithm>
#include <limits>

#include "ops/activation.h"
#include "ops/window/conv.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

using kernels::Activation;

constexpr size_t kBias = 2;
constexpr size_t kResidual = 3;

std::optional<Activation> clip_activation(const Editor& editor, const Node& clip) {
  using Limits = std::numeric_limits<float>;
  // Only these opsets give a missing bound a default.
  const float largest = clip.opset >= 6 && clip.opset < 11 ? Limits::max() : Limits::infinity();
  const auto bound = [&](std::string_view name, size_t input, float fallback) {
    return clip.input(input) == kNoValue ? clip.attributes.get(name, fallback)
                                         : editor.scalar(clip.input(input));
  };
  const std::optional<float> low = bound("min", 1, -largest);
  const std::optional<float> high = bound("max", 2, largest);
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return Activation{Activation::Kind::Clip, *low, *high};
}

std::optional<Activation> as_activation(const Editor& editor, const Node& node) {
  using enum Activation::Kind;
  const Attributes& attributes = node.attributes;
  if (node.op == "Relu") return Activation{Relu};
  if (node.op == "LeakyRelu") return Activation{LeakyRelu, attributes.get("alpha", 0.01F)};
  if (node.op == "Clip") return clip_activation(editor, node);
  if (node.op == "HardSigmoid")
    return Activation{HardSigmoid, attributes.get("alpha", 0.2F), attributes.get("beta", 0.5F)};
  if (node.op == "HardSwish") return Activation{HardSwish};
  if (node.op == "Sigmoid") return Activation{Sigmoid};
  if (node.op == "Swish") return Activation{Swish, attributes.get("alpha", 1.0F)};
  if (node.op == "Tanh") return Activation{Tanh};
  if (node.op == "Gelu")
    return Activation{attributes.get<std::string>("approximate", "") == "tanh" ? GeluTanh : Gelu};
  return std::nullopt;
}

// A copy of the producer of `id`, perhaps behind a Reshape, if it can take more and nothing else reads its
// result.
std::optional<Node> open_producer(const Editor& editor, ValueId id) {
  if (const Node* reshape = editor.sole_producer(id, "Reshape")) id = reshape->inputs[0];
  const Node* node = editor.sole_producer(id);
  if (node == nullptr || node->attributes.has("max_pool")) return std::nullopt;
  if (node->op != "Linear" && node->op != "FusedConv" && node->op != "FusedConvTranspose")
    return std::nullopt;
  return *node;
}

// Puts `fused` in the place of the current node.
void replace(Editor& editor, const Node& current, Node fused) {
  const Shape shape = editor.shape(current.outputs[0]);
  if (editor.shape(fused.outputs[0]) == shape)
    return editor.become(fused.op, fused.inputs, fused.attributes, {&fused});
  const ValueId result = editor.graph().add_value({.type = editor.type(fused.outputs[0])});
  fused.outputs = {result};
  add_origins(fused, current);
  editor.add(std::move(fused));
  editor.forward(result);
}

bool fuse_addend(Editor& editor, const Node& add, ValueId product, ValueId addend) {
  std::optional<Node> fused = open_producer(editor, product);
  if (!fused || fused->attributes.has("activation") || fused->input(kResidual) != kNoValue) return false;
  const Shape sum = editor.shape(add.outputs[0]);
  if (editor.shape(product) != sum) return false;

  const Shape own = editor.shape(fused->outputs[0]);
  const Shape added = editor.shape(addend);
  const bool is_bias = editor.graph().constant(addend) != nullptr && !added.empty() &&
                       added.back() == own.back() && element_count(added) == own.back() &&
                       fused->input(kBias) == kNoValue;
  if (!is_bias && (element_count(added) != element_count(sum) || fused->op == "FusedConvTranspose"))
    return false;
  const size_t slot = is_bias ? kBias : kResidual;
  fused->inputs.resize(slot + 1, kNoValue);
  fused->inputs[slot] = editor.reshape(addend, is_bias ? Shape{own.back()} : own);
  replace(editor, add, std::move(*fused));
  return true;
}

void fuse_activation(Editor& editor, const Node& node, const Activation& activation) {
  std::optional<Node> fused = open_producer(editor, node.inputs[0]);
  if (!fused || fused->attributes.has("activation")) return;
  write_activation(fused->attributes, activation);
  replace(editor, node, std::move(*fused));
}

bool halves_exactly(const Editor& editor, const Node& pool) {
  const Attributes& attributes = pool.attributes;
  const auto all = [&](std::string_view name, int64_t value) {
    return std::ranges::all_of(attributes.get(name, Ints()), [&](int64_t given) { return given == value; });
  };
  if (attributes.get<Ints>("kernel_shape") != Ints{2, 2} || attributes.get("strides", Ints()) != Ints{2, 2})
    return false;
  // With these output sizes, neither auto_pad nor ceil_mode has added anything.
  const Shape input = editor.shape(pool.inputs[0]);
  const Shape output = editor.shape(pool.outputs[0]);
  return all("pads", 0) && all("dilations", 1) && output[1] == input[1] / 2 && output[2] == input[2] / 2;
}

void fuse_pool(Editor& editor, const Node& pool, const Options& options) {
  const Node* conv = editor.sole_producer(pool.inputs[0], "FusedConv");
  if (conv == nullptr || conv->input(kResidual) != kNoValue || conv->attributes.has("max_pool")) return;
  if (!halves_exactly(editor, pool) || !should_fuse_max_pool(editor.graph(), *conv, options)) return;
  Attributes attributes = conv->attributes;
  attributes.set("max_pool", int64_t{1});
  editor.become(conv->op, conv->inputs, attributes, {conv});
}

}  // namespace

void fuse_epilogues(Graph& graph, Host& host) {
  Editor::apply(graph, [&](Editor& editor, Node& node) {
    if (!editor.is_float32(node.outputs[0])) return;
    if (node.op == "ChannelsLastMaxPool") return fuse_pool(editor, node, host.options());
    if (const auto activation = as_activation(editor, node))
      return fuse_activation(editor, node, *activation);
    for (const auto& [product, addend] : either_order(&node, node.op == "Sum" ? "Sum" : "Add")) {
      if (fuse_addend(editor, node, product, addend)) return;
    }
  });
}

}  // namespace onnxrun
