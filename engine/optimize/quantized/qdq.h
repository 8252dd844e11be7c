// Reading QuantizeLinear and DequantizeLinear, between float32 and 8 bits.
#pragma once

#include "ops/quantized/parameters.h"
#include "optimize/editor.h"

namespace onnxrun {

using kernels::Quantization;

// That of a QuantizeLinear, if it has one constant scale, which is positive, and one constant zero point.
std::optional<Quantization> quantization_of(const Editor& editor, const Node& quantize);

// Bytes, and what DequantizeLinear makes of them.
struct Dequantized {
  ValueId bytes = kNoValue;
  Quantization quantization;
  const Node* node = nullptr;  // unless they are constant
};

// Nothing unless `id` is such a value, with one scale and zero point as above. A Cast of bytes counts too.
std::optional<Dequantized> dequantized(Editor& editor, ValueId id);

// Constant bytes with constant scales and zero points: one of each, or a list along `axis`.
struct QuantizedConstant {
  ValueId bytes = kNoValue;
  ValueId scales = kNoValue;
  ValueId zero_points = kNoValue;  // may be left out
  std::optional<int64_t> axis;
};

// Looks into the recipe of a constant that DequantizeLinear makes, and adds its parts to the graph.
std::optional<QuantizedConstant> quantized_constant(Editor& editor, const Value& constant);

ValueId scale_of(Editor& editor, const Quantization& quantization);
ValueId zero_point_of(Editor& editor, const Quantization& quantization);

// Makes the current node the DequantizeLinear of `bytes`.
void become_dequantize(Editor& editor, ValueId bytes, const Quantization& quantization);

// Puts a copy of `node` before the current one, with a new output of this type and of the sizes of its own.
ValueId add_copy(Editor& editor, Node node, DataType dtype);

}  // namespace onnxrun
