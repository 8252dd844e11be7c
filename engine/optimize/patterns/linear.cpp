// A product with a constant matrix becomes Linear, which packs the matrix once and takes on what follows it.
#include "ops/parameters.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

void rewrite_gemm(Editor& editor, const Node& node, const GemmParameters& gemm) {
  if (gemm.a_transposed || gemm.alpha != 1) return;
  ValueIds inputs{node.inputs[0], node.inputs[1]};
  if (const ValueId bias = node.input(2); bias != kNoValue) {
    const int64_t columns = editor.shape(node.outputs[0])[1];
    const Shape shape = editor.shape(bias);
    if (gemm.beta != 1 || !editor.graph().is_fixed(bias)) return;
    if (shape != Shape{columns} && shape != Shape{1, columns}) return;
    inputs.push_back(editor.reshape(bias, {columns}));
  }
  editor.become({"Linear", LinearParameters{gemm.b_transposed}}, inputs);
}

}  // namespace

void recognise_linear(const Draft& draft) {
  Editor::apply(draft, [&](Editor& editor, Node& node) {
    const auto* gemm = node.as<GemmParameters>();
    if (node.op != "MatMul" && gemm == nullptr) return;
    const ValueId x = node.inputs[0];
    const ValueId weights = node.inputs[1];
    if (!editor.is_float32(x) || !editor.is_float32(weights) || !editor.graph().is_fixed(weights)) return;
    if (editor.rank(x) < 2 || editor.rank(weights) != 2) return;
    if (gemm != nullptr) return rewrite_gemm(editor, node, *gemm);
    editor.become({"Linear", LinearParameters{}}, node.inputs);
  });
}

}  // namespace onnxrun
