// The parameters of the operators that rewrites make of quantised graphs. QuantizedArithmetic has a
// kernels::ByteArithmetic.
#pragma once

#include <optional>

#include "kernels/elementwise/quantize.h"
#include "kernels/pool/pool.h"
#include "kernels/simd/activation.h"
#include "ops/window/window.h"

namespace onnxrun {

inline DataType dtype_of(const kernels::Quantization& quantization) {
  return quantization.is_signed ? DataType::Int8 : DataType::UInt8;
}

// QuantizedMatMul, and the channels-last QuantizedConv.
struct IntegerParameters {
  // The output is 32-bit sums without WScale, and else floats, or bytes if there is a `result`. If X is
  // float32, it is quantised as by DynamicQuantizeLinear, which stands for XZero and XScale.
  enum Input : size_t { X, W, XZero, WZero, IntegerBias, XScale, WScale, Bias, Residual };
  static constexpr size_t kInputs = Residual + 1;

  bool transposed = false;  // a matrix of weights is [columns, depth]
  std::optional<Window> window;
  int64_t groups = 1;

  // As kernels::IntegerOutput describes them.
  kernels::Activation activation;
  std::optional<kernels::Quantization> result;
  std::optional<kernels::ByteTable> table;
  std::optional<kernels::ByteArithmetic> addition;
  DataType byte_type = DataType::UInt8;  // after the last of these

  bool operator==(const IntegerParameters&) const = default;
};

// QuantizedTable.
struct TableParameters {
  kernels::ByteTable table;
  DataType dtype;

  bool operator==(const TableParameters&) const = default;
};

// QuantizedPool, which is channels-last.
struct BytePoolParameters {
  kernels::Pool::Kind kind = kernels::Pool::Kind::Max;
  std::optional<Window> window;  // or else the whole image
  kernels::Quantization from;
  kernels::Quantization to;

  bool operator==(const BytePoolParameters&) const = default;
};

}  // namespace onnxrun
