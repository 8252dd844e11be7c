// Mathematical functions and activations.
#include <cmath>

#include "ops/elementwise/formula.h"
#include "ops/parameters.h"

namespace onnxrun::elementwise {
namespace {

using enum Operation;
using Curve = kernels::Activation::Kind;

template <Operation kOperation>
Term unary(Formula& f) {
  return apply(kOperation, f.input(0));
}

// A product can take over a node whose parameters are an Activation.
template <class Parse>
Term activation(Formula& f, const Parse& parse) {
  return activate(f.real(), f.op.input_count() == 1 ? f.op.parameters<Activation>(parse) : parse());
}

template <Curve kCurve>
Term curve(Formula& f) {
  return activation(f, [] { return Activation{kCurve}; });
}

Term reciprocal(Formula& f) { return 1 / f.real(); }

Term error_function(Formula& f) {
  const Term x = f.input(0);
  return is_integer(x.dtype) ? apply(Erf, x.cast(DataType::Float64)).cast(x.dtype) : apply(Erf, x);
}

Term relu(Formula& f) {
  const Term x = f.input(0);
  return is_integer(x.dtype) ? apply(Max, x, 0) : curve<Curve::Relu>(f);
}

Term leaky_relu(Formula& f) {
  return activation(f, [&] { return Activation{Curve::LeakyRelu, f.op.attribute("alpha", 0.01F)}; });
}

Term prelu(Formula& f) {
  f.op.common_dtype();
  const Term x = f.input(0);
  const Term slope = f.input(1);
  // Before opset 7 a list of slopes has one for each channel.
  if (f.op.opset() < 7 && f.op.rank(0) > 2 && f.op.shape(1) == Shape{f.op.shape(0)[1]})
    f.shapes[1].resize(f.op.rank(0) - 1, 1);
  if (f.op.count(1) == 1) f.shapes[1].clear();
  require(broadcast(f.shapes[0], f.shapes[1]) == f.shapes[0], "the slope's shape {} does not broadcast to {}",
          f.op.shape(1), f.op.shape(0));
  return apply(PRelu, x, slope);
}

Term thresholded_relu(Formula& f) {
  const Term x = f.real();
  return where(x > f.op.attribute("alpha", 1.0F), x, 0);
}

Term exponential_unit(Term x, float alpha) { return where(x < 0, alpha * apply(Expm1, x), x); }

Term elu(Formula& f) { return exponential_unit(f.real(), f.op.attribute("alpha", 1.0F)); }

Term selu(Formula& f) {
  const bool is_old = f.op.opset() < 6;
  const float alpha = f.op.attribute("alpha", is_old ? 1.6732F : 1.67326319F);
  return f.op.attribute("gamma", is_old ? 1.0507F : 1.05070102F) * exponential_unit(f.real(), alpha);
}

Term celu(Formula& f) {
  const Term x = f.real();
  const float alpha = f.op.attribute("alpha", 1.0F);
  // A negative alpha makes the exponent positive, where only Exp goes all the way to infinity.
  return where(x < 0, alpha * (alpha > 0 ? apply(Expm1, x / alpha) : apply(Exp, x / alpha) - 1), x);
}

Term hard_sigmoid(Formula& f) {
  return activation(f, [&] {
    return Activation{Curve::HardSigmoid, f.op.attribute("alpha", 0.2F), f.op.attribute("beta", 0.5F)};
  });
}

Term swish(Formula& f) {
  return activation(f, [&] { return Activation{Curve::Swish, f.op.attribute("alpha", 1.0F)}; });
}

Term gelu(Formula& f) {
  return activation(f, [&] {
    return Activation{f.op.choice("approximate", {"none", "tanh"}) == 0 ? Curve::Gelu : Curve::GeluTanh};
  });
}

// The activation of input 0 gates input 1.
template <FormulaFunction kActivation>
Term gated(Formula& f) {
  f.op.common_dtype();
  require(f.shapes[0] == f.shapes[1], "the inputs must have the same shape, but have {} and {}", f.shapes[0],
          f.shapes[1]);
  return kActivation(f) * f.input(1);
}

Term mish(Formula& f) {
  const Term x = f.real();
  return x * activate(apply(Softplus, x), {Curve::Tanh});
}

Term softsign(Formula& f) {
  const Term x = f.real();
  return x / (apply(Abs, x) + 1);
}

Term shrink(Formula& f) {
  const float bias = f.op.attribute("bias", 0.0F);
  const float threshold = f.op.attribute("lambd", 0.5F);
  const Term x = f.input(0);
  const Term real = is_integer(x.dtype) ? x.cast(DataType::Float64) : x;
  const Term shifted = bias == std::trunc(bias) ? x : real;  // keeps large integers exact
  return where(real < -threshold, shifted + bias, where(real > threshold, shifted - bias, 0)).cast(x.dtype);
}

const FormulaRows kRows{
    {"Abs", 1, 1, unary<Abs>},
    {"Acos", 7, 1, unary<Acos>},
    {"Acosh", 9, 1, unary<Acosh>},
    {"Asin", 7, 1, unary<Asin>},
    {"Asinh", 9, 1, unary<Asinh>},
    {"Atan", 7, 1, unary<Atan>},
    {"Atanh", 9, 1, unary<Atanh>},
    {"Ceil", 1, 1, unary<Ceil>},
    {"Celu", 12, 1, celu},
    {"Cos", 7, 1, unary<Cos>},
    {"Cosh", 9, 1, unary<Cosh>},
    {"Elu", 1, 1, elu},
    {"Erf", 9, 1, error_function},
    {"Exp", 1, 1, unary<Exp>},
    {"Expm1", 29, 1, unary<Expm1>},
    {"Floor", 1, 1, unary<Floor>},
    {"GeGLU", 29, 2, gated<gelu>},
    {"Gelu", 20, 1, gelu},
    {"HardSigmoid", 1, 1, hard_sigmoid},
    {"HardSwish", 14, 1, curve<Curve::HardSwish>},
    {"LeakyRelu", 1, 1, leaky_relu},
    {"Log", 1, 1, unary<Log>},
    {"Log1p", 29, 1, unary<Log1p>},
    {"Mish", 18, 1, mish},
    {"Neg", 1, 1, unary<Neg>},
    {"PRelu", 1, 2, prelu},
    {"Reciprocal", 1, 1, reciprocal},
    {"Relu", 1, 1, relu},
    {"Round", 11, 1, unary<Round>},
    {"Selu", 1, 1, selu},
    {"Shrink", 9, 1, shrink},
    {"Sigmoid", 1, 1, curve<Curve::Sigmoid>},
    {"Sign", 9, 1, unary<Sign>},
    {"Sin", 7, 1, unary<Sin>},
    {"Sinh", 9, 1, unary<Sinh>},
    {"Softplus", 1, 1, unary<Softplus>},
    {"Softsign", 1, 1, softsign},
    {"Sqrt", 1, 1, unary<Sqrt>},
    {"SwiGLU", 28, 2, gated<swish>},
    {"Swish", 24, 1, swish},
    {"Tan", 7, 1, unary<Tan>},
    {"Tanh", 1, 1, curve<Curve::Tanh>},
    {"ThresholdedRelu", 1, 1, thresholded_relu},
};

}  // namespace
}  // namespace onnxrun::elementwise
