// The constant right-hand side of a matrix product, packed once for all plans.
#pragma once

#include <memory>

#include "kernels/gemm.h"
#include "ops/op.h"

namespace onnxrun {

struct PackedWeights {
  std::shared_ptr<const Block> memory;
  kernels::PackedMatrix matrix;
};

// The input is a float32 constant of [depth, columns], or of [columns, depth] if `transposed`.
inline PackedWeights pack_weights(OpContext& op, size_t input, int64_t depth, int64_t columns,
                                  bool transposed) {
  const std::string form = format("matrix {} by {}{}", depth, columns, transposed ? " transposed" : "");
  return *op.packed<PackedWeights>(input, form, [&](const Tensor& weights) {
    const auto memory = std::make_shared<const Block>(kernels::packed_floats(depth, columns) * sizeof(float));
    const kernels::MatrixView view{reinterpret_cast<const UnalignedFloat*>(weights.data()), depth, columns,
                                   transposed ? depth : columns, transposed};
    return PackedWeights{memory,
                         kernels::parallel_pack_matrix(view, reinterpret_cast<float*>(memory->data()))};
  });
}

}  // namespace onnxrun
