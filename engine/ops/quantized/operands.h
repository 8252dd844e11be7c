// What the integer matrix products and convolutions share.
#pragma once

#include "core/system/threads.h"
#include "kernels/matmul/int8.h"
#include "ops/expansion.h"

namespace onnxrun {

// Input 0 or 1 of MatMulInteger or ConvInteger, whose zero points are the input two places later.
class ByteOperand {
 public:
  // Makes the 16-bit form of the whole operand.
  using Widen = std::function<void(const ByteOperand& operand, const Buffers& io, int16_t* widened)>;

  ByteOperand(const OpContext& op, size_t index);

  // The matrix that starts at this element, with the zero points that start at `first_zero_point`.
  kernels::ByteMatrix matrix(const Buffers& io, int64_t first = 0, int64_t first_zero_point = 0) const;

  // Returns a function that gives the `size` widened elements. Those of constants are made once; others are
  // made on each call, at the end of the `scratch_bytes` claimed so far, which grow by as much.
  std::function<const int16_t*(const Buffers&)> widened(OpContext& op, int64_t size, int64_t& scratch_bytes,
                                                        const Widen& widen) const;

 private:
  size_t index_;
  bool is_signed_;
  int64_t zero_point_step_ = 0;
};

// As parallel_for, but a few products run one after another, each on all threads.
void for_each_product(int64_t count, Callback<int64_t, int> task);

// The node's attributes, for the node of an expansion that reads them in its place.
Attributes passed_on_attributes(OpContext& op);

// Turns 32-bit sums, each of which stands for `unit` (float32), into the type of `zero_point`.
ValueId requantize(Expansion& e, ValueId sums, ValueId unit, ValueId scale, ValueId zero_point);

}  // namespace onnxrun
