#include "optimize/quantized/qdq.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"

namespace onnxrun {
namespace {

bool is_byte(DataType dtype) { return dtype == DataType::Int8 || dtype == DataType::UInt8; }

// Scales far from 1 could overflow in one order of the multiplications and not in another.
bool is_usual_scale(float scale) { return scale > 0x1p-40F && scale < 0x1p40F; }

std::optional<Quantization> read(const Editor& editor, ValueId scale, ValueId zero_point, DataType dtype) {
  const std::optional<float> step = editor.scalar(scale);
  if (!is_byte(dtype) || !step || !is_usual_scale(*step)) return std::nullopt;
  Quantization quantization{.scale = *step, .is_signed = dtype == DataType::Int8};
  if (zero_point == kNoValue) return quantization;
  const std::optional<Tensor> zero = editor.elements(zero_point);
  if (!zero) return std::nullopt;
  quantization.zero = values_as<int32_t>(*zero)[0];
  return quantization;
}

}  // namespace

std::optional<Quantization> quantization_of(const Editor& editor, const Node& quantize) {
  if (quantize.op != "QuantizeLinear" || !editor.is_float32(quantize.inputs[0])) return std::nullopt;
  const auto precision = quantize.attributes.get<int64_t>("precision", 0);
  if (precision != 0 && precision != static_cast<int64_t>(DataType::Float32)) return std::nullopt;
  return read(editor, quantize.inputs[1], quantize.input(2), editor.type(quantize.outputs[0]).dtype);
}

std::optional<Dequantized> dequantized(Editor& editor, ValueId id) {
  if (!editor.is_float32(id)) return std::nullopt;
  const Node* node = editor.producer(id);
  QuantizedConstant parts;
  if (node != nullptr && node->op == "Cast" && is_byte(editor.type(node->inputs[0]).dtype))
    return Dequantized{
        node->inputs[0], {.is_signed = editor.type(node->inputs[0]).dtype == DataType::Int8}, node};
  if (node != nullptr && node->op == "DequantizeLinear") {
    parts = {node->inputs[0], node->inputs[1], node->input(2)};
  } else if (const auto constant = quantized_constant(editor, editor.graph().values[id])) {
    parts = *constant;
  } else {
    return std::nullopt;
  }
  const auto quantization = read(editor, parts.scales, parts.zero_points, editor.type(parts.bytes).dtype);
  if (!quantization) return std::nullopt;
  return Dequantized{parts.bytes, *quantization, node};
}

std::optional<QuantizedConstant> quantized_constant(Editor& editor, const Value& constant) {
  const GraphPtr recipe = constant.recipe;
  if (!recipe || constant.slot != kFixed || constant.type->dtype != DataType::Float32) return std::nullopt;
  const Node& node = recipe->nodes[0];
  if (node.op != "DequantizeLinear") return std::nullopt;
  const TensorType& bytes = recipe->type(node.inputs[0]);
  const TensorType& scales = recipe->type(node.inputs[1]);
  if (!is_byte(bytes.dtype) || scales.dtype != DataType::Float32) return std::nullopt;
  if (scales.count() != 1 && node.attributes.get<int64_t>("block_size", 0) != 0) return std::nullopt;

  const auto part = [&](size_t index) {
    return node.input(index) == kNoValue ? kNoValue
                                         : editor.graph().add_value(recipe->values[node.inputs[index]]);
  };
  QuantizedConstant parts{part(0), part(1), part(2)};
  // A channel that has been pruned away may have any scale down to zero.
  const auto is_harmless = [](float scale) { return std::abs(scale) < 0x1p40F; };
  if (!std::ranges::all_of(values_as<float>(*editor.elements(parts.scales)), is_harmless))
    return std::nullopt;
  if (scales.count() != 1)
    parts.axis =
        bytes.rank() == 1 ? 0 : normalize_axis(node.attributes.get<int64_t>("axis", 1), bytes.rank());
  return parts;
}

ValueId scale_of(Editor& editor, const Quantization& quantization) {
  return editor.graph().add_constant(Tensor::scalar(quantization.scale));
}

ValueId zero_point_of(Editor& editor, const Quantization& quantization) {
  return editor.graph().add_constant(
      convert(Tensor::scalar<int32_t>(quantization.zero), dtype_of(quantization)));
}

void become_dequantize(Editor& editor, ValueId bytes, const Quantization& quantization) {
  editor.become("DequantizeLinear",
                {bytes, scale_of(editor, quantization), zero_point_of(editor, quantization)});
}

ValueId add_copy(Editor& editor, Node node, DataType dtype) {
  const ValueId output = editor.graph().add_value(value_of(dtype, editor.dims(node.outputs[0])));
  node.outputs = {output};
  editor.add(std::move(node));
  return output;
}

}  // namespace onnxrun
