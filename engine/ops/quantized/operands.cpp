#include "ops/quantized/operands.h"

#include <algorithm>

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

Ints channels_to_end(int64_t rank) {
  Ints order = iota(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace onnxrun
