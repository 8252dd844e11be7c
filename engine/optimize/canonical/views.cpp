// Brings every change of shape to one form, Reshape with its shape as an attribute, and drops those that
// change nothing. Slices that step by one get their bounds as attributes too. Later rewrites then know one
// form of each.
#include <algorithm>

#include "ops/op.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

bool only_changes_shape(const Editor& editor, const Node& node, Host& host) {
  // Transposes of unit axes stay as they are, since they still say where the axes went.
  if (node.op == "Transpose" || node.outputs.size() != 1 || node.input(0) == kNoValue) return false;
  const TensorType& input = editor.type(node.inputs[0]);
  const TensorType& output = editor.type(node.outputs[0]);
  if (input.dtype != output.dtype || input.count() != output.count() || input.count() == 0) return false;
  return lower(editor.graph(), node, host, /*shapes_only=*/true).view_offset.has_value();
}

void simplify_slice(Editor& editor, const Node& node) {
  const Graph& graph = editor.graph();
  const Ints steps = listed_ints(graph, node, "steps", 4);
  const Ints starts = listed_ints(graph, node, "starts", 1);
  if (starts.empty() || std::ranges::count(steps, 1) != std::ssize(steps)) return;
  Ints axes = listed_ints(graph, node, "axes", 3);
  if (axes.empty()) axes = iota(std::ssize(starts));
  editor.become("Slice", {node.inputs[0]},
                {{"starts", starts},
                 {"ends", listed_ints(graph, node, "ends", 2)},
                 {"axes", normalize_axes(axes, editor.rank(node.inputs[0]))}},
                {}, 1);
}

}  // namespace

void simplify_views(Graph& graph, Host& host) {
  Editor::apply(graph, [&](Editor& editor, Node& node) {
    if (only_changes_shape(editor, node, host)) {
      const Node* earlier = editor.producer(node.inputs[0], "Reshape");
      const ValueId source = earlier != nullptr ? earlier->inputs[0] : node.inputs[0];
      const Shape shape = editor.shape(node.outputs[0]);
      if (editor.shape(source) == shape) return editor.forward(source);
      editor.become("Reshape", {source}, {{"shape", shape}}, {}, 1);
    } else if (node.op == "Slice") {
      simplify_slice(editor, node);
    }
  });
}

}  // namespace onnxrun
