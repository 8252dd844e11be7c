// The operators of the com.microsoft domain that ONNX Runtime's quantizer writes in QOperator form.
#include <algorithm>

#include "ops/quantized/operands.h"

namespace onnxrun {
namespace {

// Input `first` with the scale and zero point that follow it.
ValueId dequantized(Expansion& e, size_t first) {
  return e("DequantizeLinear", {e.input(first), e.input(first + 1), e.input(first + 2)});
}

// The output's scale is input `scale`, and its zero point, if any, is the next.
void finish_quantized(OpContext& op, Expansion& e, ValueId value, size_t scale, DataType dtype) {
  const ValueId zero_point = op.has_input(scale + 1) ? e.input(scale + 1) : e.scalar(0, dtype);
  e.finish({e("QuantizeLinear", {value, e.input(scale), zero_point})});
}

// "Add" for "com.microsoft.QLinearAdd".
std::string float_operator(const OpContext& op) {
  return op.node().op.substr(std::string_view("com.microsoft.QLinear").size());
}

void binary(OpContext& op) {
  Expansion e(op);
  finish_quantized(op, e, e(float_operator(op), {dequantized(e, 0), dequantized(e, 3)}), 6, op.dtype(0));
}

void unary(OpContext& op) {
  Expansion e(op);
  finish_quantized(op, e, e(float_operator(op), {dequantized(e, 0)}, passed_on_attributes(op)), 3,
                   op.dtype(0));
}

void softmax(OpContext& op) {
  Expansion e(op);
  const int opset = op.attribute<int64_t>("opset") < 13 ? 11 : 13;
  const ValueId value =
      e("Softmax", {dequantized(e, 0)}, {{"axis", op.attribute<int64_t>("axis", -1)}}, opset);
  finish_quantized(op, e, value, 3, op.dtype(0));
}

void pool(OpContext& op) {
  require(op.rank(0) >= 3, "the input must have at least 3 dimensions, but has the shape {}", op.shape(0));
  Attributes attributes = passed_on_attributes(op);
  attributes.erase("channels_last");
  Ints order = iota(op.rank(0));
  if (op.flag("channels_last")) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  Expansion e(op);
  const ValueId pooled = e(float_operator(op), {e.transpose(dequantized(e, 0), order)}, attributes);
  finish_quantized(op, e, e.transpose(pooled, inverse_permutation(order)), 3, op.dtype(0));
}

void concat(OpContext& op) {
  require(op.input_count() % 3 == 2, "each tensor must come with a scale and a zero point");
  Expansion e(op);
  ValueIds parts;
  for (size_t first = 2; first < op.input_count(); first += 3) parts.push_back(dequantized(e, first));
  finish_quantized(op, e, e("Concat", parts, passed_on_attributes(op)), 0, op.dtype(2));
}

void gemm(OpContext& op) {
  enum Input { A, AScale, AZero, B, BScale, BZero, Bias, YScale, YZero };
  require(op.rank(A) == 2 && op.rank(B) == 2, "the operands must be matrices, but are {} and {}", op.shape(A),
          op.shape(B));
  require(op.count(AScale) == 1, "the first operand must have one scale");
  Expansion e(op);
  const ValueId a = op.flag("transA") ? e.transpose(e.input(A), {1, 0}) : e.input(A);
  const ValueId b = op.flag("transB") ? e.transpose(e.input(B), {1, 0}) : e.input(B);
  ValueId sums = e("MatMulInteger", {a, b, e.input(AZero), e.input(BZero)});
  if (op.has_input(Bias)) sums = e("Add", {sums, e.input(Bias)});
  const ValueId alpha = e.scalar(op.attribute("alpha", 1.0F), DataType::Float32);
  const ValueId unit = e("Mul", {e("Mul", {alpha, e.input(AScale)}), e.input(BScale)});
  e.finish({op.has_input(YScale) ? requantize(e, sums, unit, e.input(YScale), e.input(YZero))
                                 : e("Mul", {e.cast(sums, DataType::Float32), unit})});
}

const OperatorRows kRows{
    {"com.microsoft.QLinearAdd", 1, 8, binary},
    {"com.microsoft.QLinearMul", 1, 8, binary},
    {"com.microsoft.QLinearSigmoid", 1, 5, unary},
    {"com.microsoft.QLinearLeakyRelu", 1, 5, unary},
    {"com.microsoft.QLinearSoftmax", 1, 5, softmax},
    {"com.microsoft.QLinearAveragePool", 1, 5, pool},
    {"com.microsoft.QLinearGlobalAveragePool", 1, 5, pool},
    {"com.microsoft.QLinearConcat", 1, kVariadic, concat},
    {"com.microsoft.QGemm", 1, 9, gemm},
};

}  // namespace
}  // namespace onnxrun
