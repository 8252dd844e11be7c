// A View of a View becomes one, and one that changes nothing goes.
#include "optimize/passes.h"

namespace onnxrun {

void merge_views(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op != "View") return;
    if (const Node* earlier = editor.producer(node.inputs[0], "View")) node.inputs = earlier->inputs;
    if (alike(editor.dims(node.inputs[0]), editor.dims(node.outputs[0]))) editor.forward(node.inputs[0]);
  });
}

}  // namespace onnxrun
