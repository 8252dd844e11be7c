// A depthwise convolution takes over the pointwise one that makes its input, where the image between them
// would not stay in the cache.
#include "ops/parameters.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

enum Input : size_t { kImage, kWeights, kBias, kResidual };

bool is_plain_pointwise(const Editor& editor, const Node& conv) {
  const ConvParameters& given = *conv.as<ConvParameters>();
  return given.groups == 1 && !given.max_pool && given.window.is_pointwise() &&
         conv.input(kResidual) == kNoValue && editor.graph().is_fixed(conv.inputs[kWeights]);
}

bool takes_expansion(const Lowering& lowering) { return lowering.epilogue.takes_expansion; }

}  // namespace

void fuse_mobile_blocks(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op != "FusedConv" || node.as<ConvParameters>()->groups == 1) return;
    const Node* pointwise = editor.sole_producer(node.inputs[kImage], "FusedConv");
    if (pointwise == nullptr || !is_plain_pointwise(editor, *pointwise)) return;
    if (!editor.holds(node, takes_expansion)) return;
    ConvParameters parameters = *node.as<ConvParameters>();
    parameters.expansion = pointwise->as<ConvParameters>()->activation;
    editor.become({"ExpandedConv", std::move(parameters)},
                  {pointwise->inputs[kImage], node.inputs[kWeights], node.input(kBias),
                   pointwise->inputs[kWeights], pointwise->input(kBias)},
                  {pointwise});
  });
}

}  // namespace onnxrun
