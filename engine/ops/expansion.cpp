#include "ops/expansion.h"

#include "core/convert.h"

namespace onnxrun {

Expansion::Expansion(OpContext& op) : op_(op) {
  for (size_t index = 0; index < op.node().inputs.size(); ++index) body_.inputs.push_back(body_.add_value());
}

ValueId Expansion::scalar(double value, DataType dtype) {
  return constant(convert(Tensor::scalar(value), dtype));
}

ValueIds Expansion::with_outputs(size_t count, std::string op, ValueIds inputs, Attributes attributes) {
  body_.add_node(std::move(op), std::move(inputs), std::move(attributes));
  ValueIds& outputs = body_.nodes.back().outputs;
  while (outputs.size() < count) outputs.push_back(body_.add_value());
  return outputs;
}

ValueId Expansion::cast(ValueId value, DataType to) {
  return (*this)("Cast", {value}, {{"to", static_cast<int64_t>(to)}});
}

ValueId Expansion::reshape(ValueId value, const Shape& shape) {
  return (*this)("Reshape", {value, ints(shape)}, {{"allowzero", int64_t{1}}});
}

void Expansion::finish(ValueIds outputs) {
  body_.outputs = std::move(outputs);
  op_.expand(std::move(body_));
}

}  // namespace onnxrun
