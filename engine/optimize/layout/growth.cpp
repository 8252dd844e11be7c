// A Transpose that has sunk as far as it can rises again above a Resize that makes its input far larger, as
// at the end of a segmenter.
#include "ops/parameters.h"
#include "optimize/layout/transposition.h"
#include "optimize/passes.h"

namespace onnxrun {

void transpose_before_growth(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    constexpr int64_t kLeastGrowth = 8;
    const Node* resize = node.op == "Transpose" ? editor.sole_producer(node.inputs[0], "Resize") : nullptr;
    if (resize == nullptr) return;
    const int64_t given = editor.type(resize->inputs[0]).count();
    if (editor.type(node.inputs[0]).count() / kLeastGrowth < std::max<int64_t>(given, 1)) return;
    const Ints layout = inverse_permutation(node.as<TransposeParameters>()->order);
    const LayoutRule rule = editor.ask(*resize).layout;
    const std::optional<Relaid> relaid = rule.in ? rule.in(layout) : std::nullopt;
    if (!relaid) return;
    Node moved = *resize;
    moved.parameters = relaid->parameters;
    moved.inputs[0] = stored_as(editor, resize->inputs[0], layout);
    editor.become(std::move(moved));
  });
}

}  // namespace onnxrun
