// Defining an operator by others:
//
//   Expansion e(op);
//   e.finish({e("Mul", {e.input(0), e("Tanh", {e("Softplus", {e.input(0)})})})});
#pragma once

#include "ops/op.h"

namespace onnxrun {

class Expansion {
 public:
  explicit Expansion(OpContext& op);

  // kNoValue for an input that is left out.
  ValueId input(size_t index) const { return op_.has_input(index) ? body_.inputs[index] : kNoValue; }

  ValueId constant(Tensor tensor) { return body_.add_constant(std::move(tensor)); }
  ValueId ints(const Ints& values) { return constant(Tensor::list(values)); }
  ValueId scalar(double value, DataType dtype);

  ValueId operator()(std::string op, ValueIds inputs, Attributes attributes = {}, int opset = kLatestOpset) {
    return body_.add_node(std::move(op), std::move(inputs), std::move(attributes), opset);
  }
  template <class T>
  ValueId with_parameters(std::string op, ValueIds inputs, T parameters) {
    const ValueId output = (*this)(std::move(op), std::move(inputs));
    body_.nodes.back().parameters = Parameters::of(std::move(parameters));
    return output;
  }
  ValueIds with_outputs(size_t count, std::string op, ValueIds inputs, Attributes attributes = {});
  ValueId cast(ValueId value, DataType to);
  ValueId reshape(ValueId value, const Shape& shape);
  ValueId transpose(ValueId value, Ints order) {
    return (*this)("Transpose", {value}, {{"perm", std::move(order)}});
  }

  // An output that the node leaves out may be kNoValue.
  void finish(ValueIds outputs);

 private:
  OpContext& op_;
  Graph body_;
};

}  // namespace onnxrun
