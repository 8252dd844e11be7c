// Conv, MatMul and Gemm of two dequantised operands multiply the bytes, and scale the sums. The input has one
// scale, and the weights one, or one for each output channel.
#include "ops/parameters.h"
#include "optimize/layout/transposition.h"
#include "optimize/quantized/passes.h"
#include "optimize/quantized/qdq.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;

// Integer sums would wrap around where float32 does not.
bool has_short_sums(const Lowering& lowering) {
  constexpr double kMostTerms = INT32_MAX / (255 * 255);
  return lowering.flops <= 2 * kMostTerms * static_cast<double>(lowering.outputs[0].count());
}

// `axis` is that of the output channels.
std::optional<QuantizedConstant> weights_of(Editor& editor, const Value& weights, ValueId id, int64_t axis) {
  if (const auto constant = quantized_constant(editor, weights))
    return constant->axis.value_or(axis) == axis ? constant : std::nullopt;
  const auto computed = dequantized(editor, id);
  if (!computed) return std::nullopt;
  const Quantization& quantization = computed->quantization;
  return QuantizedConstant{computed->bytes, scale_of(editor, quantization),
                           zero_point_of(editor, quantization)};
}

ValueIds operands(Editor& editor, const Dequantized& x, const QuantizedConstant& w, ValueId bias) {
  ValueIds inputs(Bias + 1, kNoValue);
  inputs[X] = x.bytes;
  inputs[XScale] = scale_of(editor, x.quantization);
  inputs[XZero] = zero_point_of(editor, x.quantization);
  inputs[W] = w.bytes;
  inputs[WScale] = w.scales;
  inputs[WZero] = w.zero_points;
  inputs[Bias] = bias;
  return inputs;
}

void convolution(Editor& editor, const Node& node, const Dequantized& x) {
  constexpr int64_t kNarrowestGroup = 8;  // the float32 kernels are better for narrower ones
  const ConvParameters& conv = *node.as<ConvParameters>();
  const ValueId weights = node.inputs[1];
  const ValueId bias = node.input(2);
  const Shape shape = editor.shape(weights);
  const int64_t rank = std::ssize(shape);
  const bool is_depthwise = shape[0] == conv.groups && shape[1] == 1 && rank <= 4;
  if (rank > 5 || !editor.graph().is_fixed(weights)) return;
  if (conv.groups > 1 && !is_depthwise && shape[0] / conv.groups < kNarrowestGroup) return;
  if (bias != kNoValue && editor.shape(bias) != Shape{shape[0]}) return;
  const auto w = weights_of(editor, Value(editor.graph().values[weights]), weights, 0);
  if (!w || !editor.holds(node, has_short_sums)) return;

  Node stored{.op = "QuantizedConv",
              .inputs = operands(editor, x, *w, bias),
              .parameters = Parameters::of(IntegerParameters{.window = conv.window, .groups = conv.groups})};
  stored.inputs[X] = stored_as(editor, x.bytes, channels_last(rank));
  produce_in(editor, node, std::move(stored), channels_last(rank));
}

void matrix_product(Editor& editor, const Node& node, const Dequantized& x) {
  const auto* given = node.as<GemmParameters>();
  const GemmParameters gemm = given != nullptr ? *given : GemmParameters();
  const ValueId weights = node.inputs[1];
  const int64_t rank = editor.rank(weights);
  if (gemm.a_transposed || gemm.alpha != 1 || rank < 2) return;
  ValueId bias = node.input(2);
  const int64_t columns = editor.shape(node.outputs[0]).back();
  if (bias != kNoValue) {
    const Shape shape = editor.shape(bias);
    if (gemm.beta != 1 || (shape != Shape{columns} && shape != Shape{1, columns})) return;
  }

  // PyTorch transposes its weights after it has dequantised them.
  bool transposed = gemm.b_transposed;
  Value source = editor.graph().values[weights];
  if (const GraphPtr recipe = source.recipe; recipe && rank == 2) {
    const auto* transpose = recipe->nodes[0].as<TransposeParameters>();
    if (transpose != nullptr && transpose->order == Ints{1, 0}) {
      source = recipe->values[0];
      transposed = !transposed;
    }
  }
  const auto w = weights_of(editor, source, weights, transposed ? 0 : rank - 1);
  if (!w) return;
  if (bias != kNoValue) bias = editor.reshape(bias, {editor.dims(node.outputs[0]).back()});
  Node product{.op = "QuantizedMatMul",
               .inputs = operands(editor, x, *w, bias),
               .outputs = node.outputs,
               .parameters = Parameters::of(IntegerParameters{.transposed = transposed})};
  if (editor.holds(product, has_short_sums)) editor.become(std::move(product));
}

}  // namespace

void recognise_integer_products(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op != "Conv" && node.op != "MatMul" && node.op != "Gemm") return;
    const std::optional<Dequantized> x = dequantized(editor, node.inputs[0]);
    if (!x || !editor.is_float32(node.outputs[0])) return;
    (node.op == "Conv" ? convolution : matrix_product)(editor, node, *x);
  });
}

}  // namespace onnxrun
