// What QuantizedMatMul and QuantizedConv share: their inputs, their weights and what becomes of their sums.
#pragma once

#include "kernels/matmul/int8.h"
#include "ops/quantized/parameters.h"

namespace onnxrun {

class IntegerProduct {
 public:
  // States the output, and what it can still take from the nodes after it.
  IntegerProduct(OpContext& op, const IntegerParameters& parameters, Shape shape, int64_t depth,
                 int64_t columns);

  // `matrix` has the sizes and the order of W.
  void run(OpContext& op, kernels::BytePlan plan, kernels::ByteMatrix matrix) const;

 private:
  const IntegerParameters& parameters_;
  kernels::IntegerOutput output_;  // without its pointers
};

// X or W is bytes, and its zero point of the same type.
void check_byte_operand(const OpContext& op, size_t operand);

// Packed weights in a block of their own.
struct HeldByteWeights {
  std::shared_ptr<const Block> memory;
  kernels::ByteWeights weights;
};

// Packs a constant input with its constant zero points, which may be left out, for all plans. The kernel
// multiplies by so many `groups` of its columns.
std::shared_ptr<const HeldByteWeights> pack_constant_bytes(OpContext& op, size_t weights, size_t zero_points,
                                                           const kernels::BytePlan& plan,
                                                           kernels::ByteMatrix matrix, int64_t groups);

}  // namespace onnxrun
