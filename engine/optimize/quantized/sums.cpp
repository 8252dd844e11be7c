// What follows MatMulInteger and ConvInteger joins them: the addition of a bias in integers, and then
// Cast(sums) * scale. If that scale and the input come from one DynamicQuantizeLinear, it joins them too.
#include "ops/parameters.h"
#include "optimize/layout/transposition.h"
#include "optimize/match.h"
#include "optimize/quantized/passes.h"
#include "optimize/quantized/qdq.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;

// A copy of a product whose sums nothing else reads.
struct Sums {
  Node product;
  Ints layout;  // of the Transpose after it, if there is one
  Shape shape;  // after that
  int64_t axis = 0;

  // Whether `id` is broadcast along all but the product's columns.
  bool has_one_per_column(const Editor& editor, ValueId id) const {
    const int64_t own = axis + editor.rank(id) - std::ssize(shape);
    return own >= 0 && editor.shape(id)[own] == shape[axis] && editor.type(id).count() == shape[axis];
  }
};

std::optional<Sums> open_sums(const Editor& editor, const Node& reader, ValueId id) {
  Sums sums{.shape = editor.shape(id), .axis = editor.rank(id) - 1};
  if (const Node* transpose = editor.sole_producer(id, "Transpose")) {
    sums.layout = transpose->as<TransposeParameters>()->order;
    sums.axis = inverse_permutation(sums.layout).back();
    id = transpose->inputs[0];
  }
  const Node* product = editor.sole_producer(id);
  if (product == nullptr || !product->as<IntegerParameters>() || product->input(WScale) != kNoValue ||
      editor.rank(product->inputs[W]) < 2 || editor.shape(reader.outputs[0]) != sums.shape)
    return std::nullopt;
  sums.product = *product;
  sums.product.inputs.resize(WScale + 1, kNoValue);
  return sums;
}

ValueId as_list(Editor& editor, const Sums& sums, ValueId id) {
  if (editor.type(id).count() == 1) return id;
  return editor.reshape(id, {editor.dims(sums.product.outputs[0]).back()});
}

void replace(Editor& editor, const Node& current, Sums sums) {
  if (sums.layout.empty()) return editor.become(std::move(sums.product));
  add_origins(sums.product, current);
  produce_in(editor, current, std::move(sums.product), sums.layout);
}

bool fuse_bias(Editor& editor, const Node& add, ValueId product, ValueId bias) {
  std::optional<Sums> sums = open_sums(editor, add, product);
  if (!sums || sums->product.inputs[IntegerBias] != kNoValue || !sums->has_one_per_column(editor, bias))
    return false;
  sums->product.inputs[IntegerBias] = as_list(editor, *sums, bias);
  replace(editor, add, std::move(*sums));
  return true;
}

// Bytes that several matrix products read are better made once. A convolution always makes its own, so that
// the floats can stay channels-last.
void fuse_dynamic_quantization(Editor& editor, ValueIds& inputs) {
  const Node* transpose = editor.producer(inputs[X], "Transpose");
  const ValueId bytes = transpose != nullptr ? transpose->inputs[0] : inputs[X];
  const Node* quantize = editor.producer(bytes, "DynamicQuantizeLinear");
  if (quantize == nullptr || quantize->outputs != ValueIds{bytes, inputs[XScale], inputs[XZero]}) return;
  if (inputs[XScale] == kNoValue || inputs[XZero] == kNoValue) return;
  if (transpose == nullptr && editor.readers(bytes) > 1) return;
  inputs[X] = transpose == nullptr ? quantize->inputs[0]
                                   : editor.add({"Transpose", transpose->parameters}, {quantize->inputs[0]},
                                                DataType::Float32, editor.dims(inputs[X]));
  inputs[XScale] = inputs[XZero] = kNoValue;
}

bool fuse_scale(Editor& editor, const Node& mul, ValueId floats, ValueId scale) {
  const Node* cast = editor.sole_producer(floats, "Cast");
  std::optional<Sums> sums = cast != nullptr ? open_sums(editor, mul, cast->inputs[0]) : std::nullopt;
  if (!sums || (editor.type(scale).count() != 1 && !sums->has_one_per_column(editor, scale))) return false;

  ValueIds& inputs = sums->product.inputs;
  inputs[WScale] = scale;
  for (const auto& [of_input, of_weights] : either_order(editor.producer(scale), "Mul")) {
    if (editor.type(of_input).count() != 1 || editor.graph().is_fixed(of_input)) continue;
    inputs[XScale] = of_input;
    inputs[WScale] = of_weights;
    break;
  }
  inputs[WScale] = as_list(editor, *sums, inputs[WScale]);
  fuse_dynamic_quantization(editor, inputs);
  add_origins(sums->product, *cast);
  replace(editor, mul, std::move(*sums));
  return true;
}

}  // namespace

void scale_integer_sums(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    for (const auto& [product, bias] : either_order(&node, "Add")) {
      if (fuse_bias(editor, node, product, bias)) return;
    }
    for (const auto& [floats, scale] : either_order(&node, "Mul")) {
      if (editor.is_float32(floats) && fuse_scale(editor, node, floats, scale)) return;
    }
  });
}

}  // namespace onnxrun
