// Conv, MatMul and Gemm of two dequantised operands multiply the bytes, and scale the sums. The input has one
// scale, and the weights one, or one for each output channel. So does a ConvTranspose whose windows tile its
// output.
#include <algorithm>

#include "ops/parameters.h"
#include "optimize/layout/transposition.h"
#include "optimize/quantized/passes.h"
#include "optimize/quantized/qdq.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;

// Of more, integer sums could wrap around where float32 does not.
constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

bool has_short_sums(const Lowering& lowering) {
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

// A constant list, so many times over.
ValueId repeated(Editor& editor, ValueId id, int64_t times) {
  const Tensor list = *editor.elements(id);
  Tensor result = Tensor::uninitialized(list.dtype(), {times * list.count()});
  for (int64_t time = 0; time < times; ++time)
    std::memcpy(result.mutable_data() + time * list.bytes(), list.data(), list.bytes());
  return editor.graph().add_constant(std::move(result));
}

// Each pixel times the weights is a whole window of the output.
void tiling_convolution(Editor& editor, const Node& node, const Dequantized& x) {
  const ConvParameters& conv = *node.as<ConvParameters>();
  const ValueId weights = node.inputs[1];
  const ValueId bias = node.input(2);
  const Shape shape = editor.shape(weights);
  if (shape.size() != 4 || conv.groups != 1 || !conv.output_shape.empty()) return;
  if (bias != kNoValue && (!editor.graph().is_fixed(bias) || editor.shape(bias) != Shape{shape[1]})) return;
  const auto geometry = conv.window.transposed(spatial_shape(editor.shape(x.bytes)), conv.output_padding, {});
  const auto tiles = [](const kernels::WindowAxis& axis) {
    return axis.stride == axis.kernel && axis.dilation == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  };
  std::optional<QuantizedConstant> w = quantized_constant(editor, editor.graph().values[weights]);
  if (!std::ranges::all_of(geometry.axes, tiles) || !w || w->axis.value_or(1) != 1 || shape[0] > kMostTerms)
    return;

  const int64_t taps = shape[2] * shape[3];
  w->bytes = editor.reshape(editor.fold({"Transpose", TransposeParameters{{0, 2, 3, 1}}}, {w->bytes}),
                            {shape[0], taps * shape[1]});
  if (w->axis) w->scales = repeated(editor, w->scales, taps);
  if (w->axis && w->zero_points != kNoValue) w->zero_points = repeated(editor, w->zero_points, taps);
  ValueIds inputs = operands(editor, x, *w, bias != kNoValue ? repeated(editor, bias, taps) : kNoValue);
  inputs[X] = stored_as(editor, x.bytes, channels_last(4));

  const Dims image = editor.dims(inputs[X]);
  const Dim lines = image[0] * image[1];
  const int64_t run = shape[3] * shape[1];
  const ValueId windows = editor.add({"QuantizedMatMul", IntegerParameters()}, inputs, DataType::Float32,
                                     {image[0], image[1], image[2], shape[2] * run});
  const ValueId tiled = editor.add({"Transpose", TransposeParameters{{0, 2, 1, 3}}},
                                   {editor.reshape(windows, {lines, image[2], shape[2], run})},
                                   DataType::Float32, {lines, shape[2], image[2], run});
  produce_in(editor, node, {.op = "View", .inputs = {tiled}}, channels_last(4));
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
    const auto rule = node.op == "Conv"                          ? convolution
                      : node.op == "ConvTranspose"               ? tiling_convolution
                      : node.op == "MatMul" || node.op == "Gemm" ? matrix_product
                                                                 : nullptr;
    const std::optional<Dequantized> x = rule != nullptr ? dequantized(editor, node.inputs[0]) : std::nullopt;
    if (x && editor.is_float32(node.outputs[0])) rule(editor, node, *x);
  });
}

}  // namespace onnxrun
