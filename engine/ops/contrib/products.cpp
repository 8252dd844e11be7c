// Products that ONNX Runtime's optimiser has fused. Taken apart, they meet our own fusions.
#include <algorithm>
#include <array>

#include "ops/contrib/shorthand.h"
#include "ops/quantized/operands.h"

namespace onnxrun {
namespace {

// The standard operator `name`, with its parameters in the order in which ONNX Runtime lists them.
ValueId activated(Expansion& e, ValueId value, const std::string& name, const std::vector<float>& parameters,
                  DataType dtype) {
  constexpr std::array kNames{"Relu",     "Tanh",     "Sigmoid", "LeakyRelu",       "HardSigmoid",
                              "Clip",     "Elu",      "Selu",    "ThresholdedRelu", "HardSwish",
                              "Softplus", "Softsign", "Gelu",    "ScaledTanh",      "ParametricSoftplus"};
  if (name.empty()) return value;
  require(std::ranges::find(kNames, name) != kNames.end(), "the activation \"{}\" is unknown", name);
  require(parameters.size() <= 2 && (name != "Clip" || parameters.size() == 2),
          "{} parameters do not suit the activation {}", parameters.size(), name);
  if (name == "Clip") return e(name, {value, e.scalar(parameters[0], dtype), e.scalar(parameters[1], dtype)});
  Attributes attributes;
  if (!parameters.empty()) attributes.set("alpha", parameters[0]);
  if (parameters.size() == 2) attributes.set(name == "Selu" ? "gamma" : "beta", parameters[1]);
  return e(name, {value}, attributes);
}

void fused_conv(OpContext& op) {
  enum Input : size_t { kX, kWeights, kBias, kAddend };
  Attributes attributes = passed_on_attributes(op);
  attributes.erase("activation");
  attributes.erase("activation_params");
  Expansion e(op);
  const ValueId conv = e("Conv", {e.input(kX), e.input(kWeights), e.input(kBias)}, attributes);
  e.finish({activated(e, plus(e, conv, e.input(kAddend)), op.attribute<std::string>("activation", ""),
                      op.attribute("activation_params", std::vector<float>()), op.dtype(kX))});
}

void fused_gemm(OpContext& op) {
  Attributes attributes = passed_on_attributes(op);
  attributes.erase("activation");
  std::vector<float> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (op.has_attribute(name)) parameters.push_back(op.attribute<float>(name));
    attributes.erase(name);
  }
  Expansion e(op);
  e.finish({activated(e, e("Gemm", all_inputs(op, e), attributes),
                      op.attribute<std::string>("activation", ""), parameters, op.dtype(0))});
}

void fused_matmul(OpContext& op) {
  Expansion e(op);
  const auto operand = [&](size_t index, bool rows_come_first, bool transposed) {
    const int64_t rank = op.rank(index);
    if (rank < 2 || !(rows_come_first || transposed)) return e.input(index);
    Ints order = iota(rank);
    if (rows_come_first) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (transposed) std::swap(order[rank - 2], order[rank - 1]);
    return e.transpose(e.input(index), order);
  };
  const ValueId a = operand(0, op.flag("transBatchA"), op.flag("transA"));
  const ValueId b = operand(1, op.flag("transBatchB"), op.flag("transB"));
  const ValueId product = e("MatMul", {a, b});
  const float alpha = op.attribute("alpha", 1.0F);
  e.finish({alpha == 1 ? product : e("Mul", {product, e.scalar(alpha, op.dtype(0))})});
}

void matmul_integer16(OpContext& op) {
  require_inputs(op, {0, 1});
  Expansion e(op);
  e.finish({e("MatMul", {e.cast(e.input(0), DataType::Int32), e.cast(e.input(1), DataType::Int32)})});
}

// |a - b|^2 = |a|^2 + |b|^2 - 2 a.b, which rounding may take below zero.
void distances(OpContext& op) {
  const bool takes_root = op.choice("metric", {"sqeuclidean", "euclidean"}) == 1;
  require_rank(op, 0, "A", 2);
  require_rank(op, 1, "B", 2);
  Expansion e(op);
  const ValueId a = e.input(0);
  const ValueId b = e.transpose(e.input(1), {1, 0});
  const ValueId cross = e("Mul", {e("MatMul", {a, b}), e.scalar(-2, op.dtype(0))});
  const ValueId partial = e("Add", {cross, e("ReduceSumSquare", {a, e.ints({1})})});
  const ValueId squares = e("Relu", {e("Add", {partial, e("ReduceSumSquare", {b, e.ints({0})})})});
  e.finish({takes_root ? e("Sqrt", {squares}) : squares});
}

const OperatorRows kRows{
    {"com.microsoft.FusedConv", 1, 4, fused_conv, WidensHalves},
    {"com.microsoft.FusedGemm", 1, 3, fused_gemm, WidensHalves},
    {"com.microsoft.FusedMatMul", 1, 2, fused_matmul, WidensHalves},
    {"com.microsoft.TransposeMatMul", 1, 2, fused_matmul, WidensHalves},
    {"com.microsoft.MatMulInteger16", 1, 2, matmul_integer16},
    {"com.microsoft.CDist", 1, 2, distances},
};

}  // namespace
}  // namespace onnxrun
