// Zeros that a Pad adds around an image become the padding of the Conv that reads it. Pools are left alone:
// their own padding is not zeros.
#include <algorithm>

#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

bool pads_with_zeros(const Editor& editor, const Node& pad) {
  if (pad.attributes.get<std::string>("mode", "constant") != "constant" || pad.input(3) != kNoValue)
    return false;
  return pad.input(2) == kNoValue ? pad.attributes.get("value", 0.0F) == 0
                                  : editor.scalar(pad.input(2)) == 0.0F;
}

}  // namespace

void fold_pad_into_conv(Graph& graph) {
  Editor::apply(graph, [&](Editor& editor, Node& conv) {
    if (conv.op != "Conv" || conv.attributes.get<std::string>("auto_pad", "NOTSET") != "NOTSET") return;
    const Node* pad = editor.sole_producer(conv.inputs[0], "Pad");
    if (pad == nullptr || !editor.is_float32(pad->inputs[0]) || !pads_with_zeros(editor, *pad)) return;
    const int64_t rank = editor.rank(conv.inputs[0]);
    const Ints added = listed_ints(graph, *pad, "pads", 1);
    if (std::ssize(added) != 2 * rank || std::ranges::min(added) < 0) return;
    if (added[0] + added[1] + added[rank] + added[rank + 1] != 0) return;

    Ints pads = conv.attributes.get("pads", Ints());
    pads.resize(2 * (rank - 2));
    for (int64_t axis = 2; axis < rank; ++axis) {
      pads[axis - 2] += added[axis];
      pads[rank + axis - 4] += added[rank + axis];
    }
    conv.inputs[0] = pad->inputs[0];
    conv.attributes.set("pads", pads);
    add_origins(conv, *pad);
  });
}

}  // namespace onnxrun
