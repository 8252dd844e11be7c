// Comparisons, and operations on bools and bits.
#include <cmath>

#include "ops/elementwise/formula.h"

namespace onnxrun::elementwise {
namespace {

using enum Operation;

template <Operation kOperation>
Term reversed(Formula& f) {
  const auto [a, b] = f.pair();
  return apply(kOperation, b, a);
}

Term equal(Formula& f) {
  static_assert(sizeof(Text) == sizeof(uint64_t));
  const auto [a, b] = f.pair();
  const DataType as = a.dtype == DataType::Bool     ? DataType::UInt8
                      : a.dtype == DataType::String ? DataType::UInt64
                                                    : a.dtype;
  return apply(Equal, a.reinterpret(as), b.reinterpret(as));
}

Term bool_as_byte(Term x) {
  require(x.dtype == DataType::Bool, "the input must be bool, but is {}", x.dtype);
  return x.reinterpret(DataType::UInt8);
}

Term negated(Term x) { return apply(Equal, bool_as_byte(x), 0); }

template <Operation kOperation>
Term logical(Formula& f) {
  const auto [a, b] = f.pair();
  return apply(kOperation, bool_as_byte(a), bool_as_byte(b)).reinterpret(DataType::Bool);
}

Term logical_not(Formula& f) { return negated(f.exact(0)); }

Term bitwise_not(Formula& f) { return apply(Xor, f.exact(0), -1); }

Term bit_shift(Formula& f) {
  require(f.op.has_attribute("direction"), "the attribute \"direction\" is missing");
  const auto [a, b] = f.pair();
  return apply(f.op.choice("direction", {"LEFT", "RIGHT"}) == 0 ? ShiftLeft : ShiftRight, a, b);
}

Term choose(Formula& f) {
  require(f.op.dtype(0) == DataType::Bool, "the condition must be bool, but is {}", f.op.dtype(0));
  f.op.common_dtype(1);
  return where(f.exact(0), f.exact(1), f.exact(2));
}

Term any_float(Formula& f) {
  const Term x = f.exact(0);
  if (!is_float(x.dtype)) refuse_type(x.dtype);
  return x.dtype == DataType::Float64 ? x : x.cast(DataType::Float32);
}

Term is_nan(Formula& f) {
  const Term x = any_float(f);
  return negated(apply(Equal, x, x));
}

Term is_inf(Formula& f) {
  const bool negative = f.op.flag("detect_negative", true);
  const bool positive = f.op.flag("detect_positive", true);
  const Term x = any_float(f);
  if (negative && positive) return apply(Equal, apply(Abs, x), INFINITY);
  return apply(Equal, x, positive ? INFINITY : negative ? -INFINITY : NAN);
}

const FormulaRows kRows{
    {"And", 1, 2, logical<And>},
    {"BitShift", 11, 2, bit_shift},
    {"BitwiseAnd", 18, 2, binary<And>},
    {"BitwiseNot", 18, 1, bitwise_not},
    {"BitwiseOr", 18, 2, binary<Or>},
    {"BitwiseXor", 18, 2, binary<Xor>},
    {"Equal", 1, 2, equal},
    {"Greater", 1, 2, binary<Greater>},
    {"GreaterOrEqual", 12, 2, binary<GreaterOrEqual>},
    {"IsInf", 10, 1, is_inf},
    {"IsNaN", 9, 1, is_nan},
    {"Less", 1, 2, reversed<Greater>},
    {"LessOrEqual", 12, 2, reversed<GreaterOrEqual>},
    {"Not", 1, 1, logical_not},
    {"Or", 1, 2, logical<Or>},
    {"Where", 9, 3, choose},
    {"Xor", 1, 2, logical<Xor>},
};

}  // namespace
}  // namespace onnxrun::elementwise
