// A product with a constant matrix becomes Linear, which packs the matrix once and takes on what follows it.
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

void rewrite_gemm(Editor& editor, const Node& gemm) {
  const Attributes& attributes = gemm.attributes;
  if (attributes.get<int64_t>("transA", 0) != 0 || attributes.get("alpha", 1.0F) != 1) return;
  ValueIds inputs{gemm.inputs[0], gemm.inputs[1]};
  if (const ValueId bias = gemm.input(2); bias != kNoValue) {
    const int64_t columns = editor.shape(gemm.outputs[0])[1];
    const Shape shape = editor.shape(bias);
    if (attributes.get("beta", 1.0F) != 1 || editor.graph().constant(bias) == nullptr) return;
    if (shape != Shape{columns} && shape != Shape{1, columns}) return;
    inputs.push_back(editor.reshape(bias, {columns}));
  }
  const int64_t transposed = attributes.get<int64_t>("transB", 0) != 0 ? 1 : 0;
  editor.become("Linear", inputs, {{"transB", transposed}});
}

}  // namespace

void recognise_linear(Graph& graph) {
  Editor::apply(graph, [&](Editor& editor, Node& node) {
    if (node.op != "MatMul" && node.op != "Gemm") return;
    const ValueId x = node.inputs[0];
    const ValueId weights = node.inputs[1];
    if (!editor.is_float32(x) || !editor.is_float32(weights) || graph.constant(weights) == nullptr) return;
    if (editor.rank(x) < 2 || editor.rank(weights) != 2) return;
    if (node.op == "Gemm") return rewrite_gemm(editor, node);
    editor.become("Linear", node.inputs, {{"transB", int64_t{0}}});
  });
}

}  // namespace onnxrun
