// DynamicQuantizeLSTM: an LSTM whose weights are bytes, with their gates along the last axis.
#include "ops/quantized/operands.h"
#include "ops/recurrent/layer.h"

namespace onnxrun::quantized_recurrence {
namespace {

using enum RecurrentLayer::Input;
enum Input : size_t { WScale = Peepholes + 1, WZero, RScale, RZero };

void check_weights(const OpContext& op, std::string_view name, size_t index, size_t scale,
                   const Shape& shape) {
  const DataType dtype = op.dtype(index);
  require(Types<int8_t, uint8_t>::has(dtype) && op.shape(index) == shape,
          "{} must be bytes of the shape {}, but is {}", name, shape, op.type(index));
  const Shape& scales = op.shape(scale);
  require(op.dtype(scale) == DataType::Float32 &&
              (scales == Shape{shape[0]} || scales == Shape{shape[0], shape[2]}),
          "the scale of {} must be float32, for each direction or each column, but is {}", name,
          op.type(scale));
  require(op.type(scale + 1) == TensorType{dtype, scales}, "the zero point of {} must be {}, but is {}", name,
          TensorType{dtype, scales}, op.type(scale + 1));
}

void dynamic_quantize_lstm(OpContext& op) {
  require(op.rank(X) == 3 && op.rank(R) == 3, "X and R must have 3 dimensions, but are {} and {}",
          op.shape(X), op.shape(R));
  const Shape& shape = op.shape(X);
  const int64_t directions = op.shape(R)[0];
  const int64_t hidden = op.shape(R)[1];
  const int64_t width = checked_mul(4, hidden);
  const int64_t columns = checked_mul(directions, width);
  check_weights(op, "W", W, WScale, {directions, shape[2], width});
  check_weights(op, "R", R, RScale, {directions, hidden, width});
  require(!op.has_input(Bias) || op.shape(Bias) == Shape{directions, 2 * width}, "B must have the shape {}",
          Shape{directions, 2 * width});

  Expansion e(op);
  const auto by_column = [&](size_t index) {
    const ValueId lists = e.reshape(e.input(index), {directions, op.rank(index) == 1 ? 1 : width});
    return e.reshape(e("Expand", {lists, e.ints({directions, width})}), {columns});
  };
  const ValueIds x = e.with_outputs(3, "DynamicQuantizeLinear", {e.input(X)});
  const ValueId weights = e.reshape(e.transpose(e.input(W), {1, 0, 2}), {shape[2], columns});
  const ValueId sums = e("MatMulInteger", {x[0], weights, x[2], by_column(WZero)});
  ValueId projected = e("Mul", {e.cast(sums, DataType::Float32), e("Mul", {x[1], by_column(WScale)})});
  if (op.has_input(Bias)) {
    const ValueId bias = e("Slice", {e.input(Bias), e.ints({0}), e.ints({width}), e.ints({1})});
    projected = e("Add", {projected, e.reshape(bias, {columns})});
  }

  ValueIds inputs = {projected, kNoValue, e.transpose(e.input(R), {0, 2, 1})};
  for (size_t index = Bias; index <= Peepholes; ++index) inputs.push_back(e.input(index));
  if (op.is_fixed(R) && op.is_fixed(RZero)) {
    inputs.insert(inputs.end(), {by_column(RScale), by_column(RZero)});
  } else {
    const ValueId rows = e.reshape(inputs[R], {columns, hidden});
    const ValueId floats =
        e("DequantizeLinear", {rows, by_column(RScale), by_column(RZero)}, {{"axis", int64_t{0}}});
    inputs[R] = e.reshape(floats, {directions, width, hidden});
  }
  Attributes attributes = passed_on_attributes(op);
  attributes.set("cell", static_cast<int64_t>(RecurrentLayer::Cell::Lstm));
  e.finish(e.with_outputs(3, "Recurrence", inputs, attributes));
}

const OperatorRows kRows{{"com.microsoft.DynamicQuantizeLSTM", 1, 12, dynamic_quantize_lstm}};

}  // namespace
}  // namespace onnxrun::quantized_recurrence
