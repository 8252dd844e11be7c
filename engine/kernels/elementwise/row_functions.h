// The primitive elementwise operations, each as a function over dense rows.
#pragma once

#include <array>
#include <cstdint>

#include "core/convert.h"
#include "kernels/simd/activation.h"

namespace onnxrun::kernels {

enum class Operation {
  // Of two numbers. Integers wrap, and dividing one by zero is an error. Max and Min keep NaN.
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  Pow,
  TruncatedMod,  // has the sign of the dividend
  FlooredMod,    // has the sign of the divisor
  PRelu,
  // Of two integers.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  // From two numbers to a bool.
  Equal,
  Greater,
  GreaterOrEqual,
  // Of one number.
  Abs,
  Neg,
  Sign,
  // Of one float.
  Floor,
  Ceil,
  Round,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Erf,
  Softplus,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Activate,
  // Of any type.
  Where,
  Convert,
};

// What Activate and Convert need to know.
struct RowSettings {
  Activation activation;
  DataType from = DataType::Undefined;
  DataType to = DataType::Undefined;
  CastRules rules;
};

// The target may be the very memory of an argument whose elements have the same size.
struct Row {
  std::array<const void*, 3> arguments;
  void* target;
  int64_t count;
  const RowSettings& settings;

  template <class T>
  const T* in(size_t index) const {
    return static_cast<const T*>(arguments[index]);
  }
  template <class T>
  T* out() const {
    return static_cast<T*>(target);
  }
};

using RowFunction = void (*)(const Row&);

// The fastest function for arguments of `dtype`. Refuses a type that the operation is not defined for.
RowFunction row_function(Operation operation, DataType dtype);

// Null if there is no vector code for the operation.
RowFunction float32_row_function(Operation operation);

}  // namespace onnxrun::kernels
