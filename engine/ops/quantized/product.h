// What QuantizedMatMul and QuantizedConv share: their inputs, their weights and what becomes of their sums.
#pragma once

#include "kernels/matmul/int8.h"
#include "ops/op.h"

namespace onnxrun {

// The steps after the product, as kernels::IntegerOutput describes them.
struct IntegerEpilogue {
  kernels::Activation activation;
  std::optional<kernels::Quantization> result;
  std::optional<kernels::ByteTable> table;
  std::optional<kernels::ByteArithmetic> addition;
  DataType byte_type = DataType::UInt8;  // after the last of these
};

class IntegerProduct {
 public:
  // The output is 32-bit sums without WScale, and else floats or the epilogue's bytes. If X is float32, it is
  // quantised as by DynamicQuantizeLinear, which stands for XZero and XScale.
  enum Input : size_t { X, W, XZero, WZero, IntegerBias, XScale, WScale, Bias, Residual };
  static constexpr size_t kInputs = Residual + 1;

  // States the output.
  IntegerProduct(OpContext& op, const IntegerEpilogue& epilogue, Shape shape, int64_t columns);

  // `matrix` has the sizes and the order of W.
  void run(OpContext& op, kernels::BytePlan plan, kernels::ByteMatrix matrix) const;

 private:
  kernels::IntegerOutput output_of(const Buffers& io, float input_scale) const;

  IntegerEpilogue epilogue_;
  kernels::IntegerOutput output_;  // without its pointers
  int64_t count_;
};

// X or W is bytes, and its zero point of the same type.
void check_byte_operand(const OpContext& op, size_t operand);

// Packed weights in a block of their own.
struct HeldByteWeights {
  std::shared_ptr<const Block> memory;
  kernels::ByteWeights weights;
};

// Packs a constant input with its constant zero points, which may be left out, for all plans.
std::shared_ptr<const HeldByteWeights> pack_constant_bytes(OpContext& op, size_t weights, size_t zero_points,
                                                           const kernels::BytePlan& plan,
                                                           kernels::ByteMatrix matrix);

}  // namespace onnxrun
