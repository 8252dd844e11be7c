// Zeros that a Pad adds around an image become the padding of the Conv that reads it. Pools are left alone:
// their own padding is not zeros.
#include <algorithm>

#include "core/convert.h"
#include "ops/parameters.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

bool pads_with_zeros(const Editor& editor, const Node& node, const PadParameters& pad) {
  if (pad.mode != PadParameters::Mode::Constant || pad.axes != iota(editor.rank(node.inputs[0])))
    return false;
  return node.input(2) == kNoValue ? pad.value == 0 : editor.scalar(node.input(2)) == 0.0F;
}

void fold_pad(Editor& editor, Node& node) {
  const Node* padding = node.op == "Conv" ? editor.sole_producer(node.inputs[0], "Pad") : nullptr;
  if (padding == nullptr || !editor.is_float32(padding->inputs[0])) return;
  ConvParameters conv = *node.as<ConvParameters>();
  const PadParameters& pad = *padding->as<PadParameters>();
  if (conv.window.pads_to_same() || !pads_with_zeros(editor, *padding, pad)) return;

  // Pads that are worked out from sizes, as TensorFlow's "same" is, take only a few values.
  const Ints added = pad.pads ? *pad.pads : values_as<int64_t>(*editor.pinned_elements(padding->inputs[1]));
  const int64_t rank = std::ssize(pad.axes);
  if (std::ranges::min(added) < 0 || added[0] + added[1] + added[rank] + added[rank + 1] != 0) return;
  conv.window.pad(std::span(added).subspan(2, rank - 2), std::span(added).subspan(rank + 2));
  node.parameters = Parameters::of(std::move(conv));
  node.inputs[0] = padding->inputs[0];
  add_origins(node, *padding);
}

}  // namespace

void fold_pad_into_conv(const Draft& draft) { Editor::apply(draft, fold_pad); }

}  // namespace onnxrun
