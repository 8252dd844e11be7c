#include "ops/quantized/operands.h"

namespace onnxrun {

Attributes passed_on_attributes(OpContext& op) {
  for (const Attribute& attribute : op.node().attributes) op.ignore(attribute.name);
  return op.node().attributes;
}

ValueId requantize(Expansion& e, ValueId sums, ValueId unit, ValueId scale, ValueId zero_point) {
  const ValueId factor = e("Div", {unit, e.cast(scale, DataType::Float32)});
  const ValueId steps = e("Mul", {e.cast(sums, DataType::Float32), factor});
  return e("QuantizeLinear", {steps, e.scalar(1, DataType::Float32), zero_point});
}

}  // namespace onnxrun
