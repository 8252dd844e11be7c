// Products and convolutions compute pool(activation(product + bias + residual)) in one pass. Each part is
// taken from the node that follows, if the product's operator offers it.
#include "ops/parameters.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

// A copy of a node whose result nothing else reads, and what it can still take.
struct OpenNode {
  Node node;
  Epilogue epilogue;
};

// The producer of `id`, perhaps behind a View.
std::optional<OpenNode> open_producer(const Editor& editor, ValueId id) {
  if (const Node* view = editor.sole_producer(id, "View")) id = view->inputs[0];
  const Node* node = editor.sole_producer(id);
  if (node == nullptr || !node->parameters) return std::nullopt;
  return OpenNode{*node, editor.ask(*node).epilogue};
}

// Puts `fused` in the place of the current node.
void replace(Editor& editor, const Node& current, Node fused) {
  const ValueId own = fused.outputs[0];
  if (alike(editor.dims(own), editor.dims(current.outputs[0]))) return editor.become(std::move(fused));
  const ValueId result = editor.graph().add_value(value_of(editor.type(own).dtype, editor.dims(own)));
  fused.outputs = {result};
  add_origins(fused, current);
  editor.add(std::move(fused));
  editor.forward(result);
}

bool fuse_addend(Editor& editor, const Node& add, ValueId product, ValueId addend) {
  std::optional<OpenNode> open = open_producer(editor, product);
  const Shape sum = editor.shape(add.outputs[0]);
  if (!open || editor.shape(product) != sum) return false;

  auto& [node, epilogue] = *open;
  const Dims own = editor.dims(node.outputs[0]);
  const Shape added = editor.shape(addend);
  const bool is_bias = epilogue.bias_input && editor.graph().is_fixed(addend) && !added.empty() &&
                       element_count(added) == added.back() && alike(own.back(), added.back());
  const bool is_residual = epilogue.residual_input && element_count(added) == element_count(sum);
  if (!is_bias && !is_residual) return false;
  const size_t slot = is_bias ? *epilogue.bias_input : *epilogue.residual_input;
  node.inputs.resize(std::max(node.inputs.size(), slot + 1), kNoValue);
  node.inputs[slot] = editor.reshape(addend, is_bias ? Dims{added.back()} : own);
  replace(editor, add, std::move(node));
  return true;
}

void fuse_activation(Editor& editor, const Node& node, const Activation& activation) {
  std::optional<OpenNode> open = open_producer(editor, node.inputs[0]);
  if (!open || !open->epilogue.with_activation) return;
  open->node.parameters = open->epilogue.with_activation(activation);
  replace(editor, node, std::move(open->node));
}

bool halves_exactly(const Editor& editor, const Node& pool) {
  const Window& window = *pool.as<Window>();
  if (!window.is_plain_halving()) return false;
  const Dims input = editor.dims(pool.inputs[0]);
  return !window.covers_odd_end() || (exact_quotient(input[1], 2) && exact_quotient(input[2], 2));
}

void fuse_pool(Editor& editor, const Node& pool) {
  const Node* producer = editor.sole_producer(pool.inputs[0]);
  if (producer == nullptr || !producer->as<ConvParameters>() || !halves_exactly(editor, pool)) return;
  const auto takes_pool = [](const Lowering& lowering) {
    return static_cast<bool>(lowering.epilogue.with_max_pool);
  };
  if (!editor.holds(*producer, takes_pool)) return;
  Node fused = *producer;
  fused.parameters = editor.ask(fused).epilogue.with_max_pool;
  editor.become(std::move(fused));
}

}  // namespace

void fuse_epilogues(const Draft& draft) {
  Editor::apply(draft, [&](Editor& editor, Node& node) {
    if (!editor.is_float32(node.outputs[0])) return;
    if (node.op == "ChannelsLastMaxPool") return fuse_pool(editor, node);
    if (const auto* activation = node.as<Activation>()) return fuse_activation(editor, node, *activation);
    for (const auto& [product, addend] : either_order(&node, node.op == "Sum" ? "Sum" : "Add")) {
      if (fuse_addend(editor, node, product, addend)) return;
    }
  });
}

}  // namespace onnxrun
