// The step of an LSTM whose recurrent weights are constant bytes: it quantises its state as it goes.
#pragma once

#include "ops/quantized/product.h"
#include "ops/recurrent/layer.h"

namespace onnxrun {

class RecurrentBytes {
 public:
  // Its part of the node's scratch begins at `scratch_offset`.
  RecurrentBytes(OpContext& op, const RecurrentLayer& layer, int64_t scratch_offset);

  int64_t scratch_bytes() const { return std::ssize(held_->weights.matrices) * way_bytes_; }

  // gates = state * R + bias, for one direction.
  void multiply(const Buffers& io, int64_t way, const float* state, const float* bias, float* gates) const;

 private:
  int64_t count_;
  int64_t width_;
  kernels::ByteProducts products_;
  int64_t scratch_offset_;
  int64_t way_bytes_;
  std::shared_ptr<const HeldByteWeights> held_;
};

}  // namespace onnxrun
