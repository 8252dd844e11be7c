// Arithmetic on two or more tensors.
#include <cfloat>
#include <cmath>

#include "ops/elementwise/formula.h"
#include "ops/expansion.h"
#include "ops/parameters.h"

namespace onnxrun::elementwise {
namespace {

using enum Operation;

Term mod(Formula& f) {
  const auto [a, b] = f.pair();
  return apply(f.op.flag("fmod") ? TruncatedMod : FlooredMod, a, b);
}

std::optional<Term> power_by_multiplying(Term x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 4) {
    const Term square = x * x;
    return square * square;
  }
  if (!is_float(x.dtype)) return std::nullopt;
  if (exponent == -1) return 1 / x;
  if (std::abs(exponent) != 0.5) return std::nullopt;
  // Unlike a square root, a power loses the sign of -0 and of minus infinity.
  const Term root = where(apply(Equal, x, -INFINITY), INFINITY, apply(Sqrt, x) + 0);
  return exponent > 0 ? root : 1 / root;
}

Term power(Formula& f) {
  f.align_pair();
  const Term base = f.input(0);
  const Term exponent = f.input(1);
  for (const Term& term : {base, exponent}) {
    if (!Numbers::has(term.dtype)) refuse_type(term.dtype);
  }
  if (f.op.is_constant(1) && f.op.count(1) == 1) {
    if (const auto result = power_by_multiplying(base, f.op.double_scalar(1))) return *result;
  }
  DataType common = base.dtype;
  if (is_integer(base.dtype) && is_integer(exponent.dtype)) {
    common = is_signed_integer(exponent.dtype) ? DataType::Int64 : DataType::UInt64;
  } else if (base.dtype != exponent.dtype) {
    common = DataType::Float64;
  }
  return apply(Pow, base.cast(common), exponent.cast(common)).cast(base.dtype);
}

template <Operation kOperation>
Term fold(Formula& f) {
  f.op.common_dtype();
  Term result = f.input(0);
  if (!Numbers::has(result.dtype)) refuse_type(result.dtype);
  for (size_t index = 1; index < f.op.input_count(); ++index)
    result = apply(kOperation, result, f.input(index));
  return result;
}

Term mean(Formula& f) {
  f.real();
  return fold<Add>(f) / static_cast<double>(f.op.input_count());
}

// Takes a few inputs at a time, in the order in which one node would.
void variadic(OpContext& op) {
  if (op.input_count() <= kMostInputs) return run_formula(op);
  const DataType dtype = op.common_dtype();
  const DataType wide = is_half(dtype) ? DataType::Float32 : dtype;
  const bool is_mean = op.node().op == "Mean";
  if (is_mean && !is_float(dtype)) refuse_type(dtype);
  Expansion e(op);
  ValueIds group;
  for (size_t index = 0; index < op.input_count(); ++index) {
    require(op.has_input(index), "input {} is missing", index);
    group.push_back(wide == dtype ? e.input(index) : e.cast(e.input(index), wide));
    if (group.size() == kMostInputs || index + 1 == op.input_count())
      group = {e(is_mean ? "Sum" : op.node().op, group)};
  }
  e.finish({e.cast(is_mean ? e("Div", {group[0], e.scalar(op.input_count(), wide)}) : group[0], dtype)});
}

// A bound that is the same on every call, or else nothing.
std::optional<float> fixed_bound(OpContext& op, size_t index, std::string_view name, float sign) {
  if (op.has_input(index)) {
    if (op.opset() < 11 || !op.is_fixed(index) || op.count(index) != 1) return std::nullopt;
    return static_cast<float>(op.double_scalar(index));
  }
  // Only these opsets give a missing bound a default.
  const float largest = op.opset() >= 6 && op.opset() < 11 ? FLT_MAX : INFINITY;
  return op.opset() < 11 ? op.attribute(name, sign * largest) : sign * largest;
}

void offer_as_activation(OpContext& op) {
  if (op.node().parameters || op.dtype(0) != DataType::Float32) return;
  const std::optional<float> low = fixed_bound(op, 1, "min", -1);
  const std::optional<float> high = fixed_bound(op, 2, "max", 1);
  if (low && high && *low <= *high)
    op.parameters<Activation>([&] { return Activation{Activation::Kind::Clip, *low, *high}; });
}

Term clip(Formula& f) {
  f.op.common_dtype();
  Term x = f.op.opset() < 11 ? f.real() : f.input(0);
  if (!Numbers::has(x.dtype)) refuse_type(x.dtype);
  const auto bound = [&](Operation operation, size_t index, std::string_view name, float fallback) {
    if (f.op.opset() < 11 && (f.op.opset() >= 6 || f.op.has_attribute(name))) {
      x = apply(operation, x, f.op.attribute(name, fallback));
    }
    if (!f.op.has_input(index)) return;
    require(f.op.count(index) == 1, "{} must be a single value, but is {}", name, f.op.type(index));
    f.shapes[index].clear();
    x = apply(operation, x, f.input(index));
  };
  bound(Max, 1, "min", -FLT_MAX);
  bound(Min, 2, "max", FLT_MAX);
  offer_as_activation(f.op);
  return x;
}

const FormulaRows kRows{
    {"Add", 1, 2, binary<Add>},
    {"Sub", 1, 2, binary<Sub>},
    {"Mul", 1, 2, binary<Mul>},
    {"Div", 1, 2, binary<Div>},
    {"Mod", 10, 2, mod},
    {"Pow", 1, 2, power},
    {"Clip", 1, 3, clip},
    {"Sum", 1, kVariadic, fold<Add>, variadic},
    {"Max", 1, kVariadic, fold<Max>, variadic},
    {"Min", 1, kVariadic, fold<Min>, variadic},
    {"Mean", 1, kVariadic, mean, variadic},
};

}  // namespace
}  // namespace onnxrun::elementwise
