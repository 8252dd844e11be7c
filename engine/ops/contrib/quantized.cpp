// The operators of the com.microsoft domain that ONNX Runtime's quantizer and optimizer write for 8 bits.
// Each is spelt out in the standard's, which the rewrites fuse again.
#include "ops/quantized/operands.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

// Input `first` with the scale and zero point that follow it.
ValueId dequantized(OpContext& op, Expansion& e, size_t first) {
  require(is_integer(op.dtype(first)) && op.count(first + 1) == 1, "input {} must be integers with one scale",
          first);
  return e("DequantizeLinear", {e.input(first), e.input(first + 1), e.input(first + 2)});
}

// The output's scale is input `scale`, and its zero point, if any, is the next.
void finish_quantized(OpContext& op, Expansion& e, ValueId value, size_t scale, DataType dtype) {
  require(op.count(scale) == 1, "the output must have one scale");
  const ValueId zero_point = op.has_input(scale + 1) ? e.input(scale + 1) : e.scalar(0, dtype);
  e.finish({e("QuantizeLinear", {value, e.input(scale), zero_point})});
}

// "Add" for "com.microsoft.QLinearAdd".
std::string float_operator(const OpContext& op) {
  return op.node().op.substr(std::string_view("com.microsoft.QLinear").size());
}

void binary(OpContext& op) {
  Expansion e(op);
  finish_quantized(op, e, e(float_operator(op), {dequantized(op, e, 0), dequantized(op, e, 3)}), 6,
                   op.dtype(0));
}

void unary(OpContext& op) {
  Expansion e(op);
  finish_quantized(op, e, e(float_operator(op), {dequantized(op, e, 0)}, passed_on_attributes(op)), 3,
                   op.dtype(0));
}

void softmax(OpContext& op) {
  Expansion e(op);
  const int opset = op.attribute<int64_t>("opset") < 13 ? 11 : 13;
  require(is_integer(op.dtype(0)) && op.count(1) == 1, "input 0 must be integers with one scale");
  // A mask of the lowest float calibrates to a scale at which the bytes overflow. From this one on, all but
  // the largest have no weight anyway.
  constexpr float kDecisiveScale = 256;
  const ValueId scale = e("Min", {e.input(1), e.scalar(kDecisiveScale, op.dtype(1))});
  const ValueId value = e("Softmax", {e("DequantizeLinear", {e.input(0), scale, e.input(2)})},
                          {{"axis", op.attribute<int64_t>("axis", -1)}}, opset);
  finish_quantized(op, e, value, 3, op.dtype(0));
}

void pool(OpContext& op) {
  require(op.rank(0) >= 3, "the input must have at least 3 dimensions, but has the shape {}", op.shape(0));
  Attributes attributes = passed_on_attributes(op);
  attributes.erase("channels_last");
  const Ints order = op.flag("channels_last") ? channels_last(op.rank(0)) : iota(op.rank(0));
  Expansion e(op);
  const ValueId pooled = e(float_operator(op), {e.transpose(dequantized(op, e, 0), order)}, attributes);
  finish_quantized(op, e, e.transpose(pooled, inverse_permutation(order)), 3, op.dtype(0));
}

void where(OpContext& op) {
  Expansion e(op);
  finish_quantized(op, e, e("Where", {e.input(0), dequantized(op, e, 1), dequantized(op, e, 4)}), 7,
                   op.dtype(1));
}

void concat(OpContext& op) {
  require(op.input_count() % 3 == 2, "each tensor must come with a scale and a zero point");
  Expansion e(op);
  ValueIds parts;
  for (size_t first = 2; first < op.input_count(); first += 3) parts.push_back(dequantized(op, e, first));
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

// `operands` are those of MatMulInteger; `b_scale` and `bias` are inputs of the node.
void finish_as_floats(OpContext& op, Expansion& e, ValueIds operands, ValueId a_scale, size_t b_scale,
                      size_t bias) {
  const int64_t columns = op.rank(1) > 1 ? op.shape(1).back() : 1;
  require(op.count(b_scale) == 1 || op.shape(b_scale).back() == columns,
          "the weights must have one scale, or one for each of their {} columns", columns);
  require(!op.has_input(bias) || op.shape(bias) == Shape{columns}, "the bias must have the shape [{}]",
          columns);
  const ValueId sums = e.cast(e("MatMulInteger", std::move(operands)), DataType::Float32);
  const ValueId scale = op.count(b_scale) == 1 ? e.reshape(e.input(b_scale), {}) : e.input(b_scale);
  const ValueId product = e("Mul", {sums, e("Mul", {a_scale, scale})});
  e.finish({op.has_input(bias) ? e("Add", {product, e.input(bias)}) : product});
}

void matmul_integer_to_float(OpContext& op) {
  enum Input { A, B, AScale, BScale, AZero, BZero, Bias };
  Expansion e(op);
  const ValueId scale = op.count(AScale) == 1 ? e.reshape(e.input(AScale), {}) : e.input(AScale);
  finish_as_floats(op, e, {e.input(A), e.input(B), e.input(AZero), e.input(BZero)}, scale, BScale, Bias);
}

void dynamic_quantize_matmul(OpContext& op) {
  enum Input { A, B, BScale, BZero, Bias };
  Expansion e(op);
  const ValueIds a = e.with_outputs(3, "DynamicQuantizeLinear", {e.input(A)});
  finish_as_floats(op, e, {a[0], e.input(B), a[2], e.input(BZero)}, a[1], BScale, Bias);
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
    {"com.microsoft.QLinearWhere", 1, 9, where},
    {"com.microsoft.QGemm", 1, 9, gemm},
    {"com.microsoft.MatMulIntegerToFloat", 1, 7, matmul_integer_to_float, WidensHalves},
    {"com.microsoft.DynamicQuantizeMatMul", 1, 5, dynamic_quantize_matmul},
};

}  // namespace
}  // namespace onnxrun
