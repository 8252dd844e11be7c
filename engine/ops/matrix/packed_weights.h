// The constant right-hand side of a matrix product, packed once for all plans.
#pragma once

#include <memory>

#include "kernels/matmul/gemm.h"
#include "ops/op.h"

namespace onnxrun {

struct PackedWeights {
  std::shared_ptr<const Block> memory;
  kernels::PackedMatrix matrix;

  const char* kernel_name() const { return matrix.precision == Precision::BF16 ? "gemm_bf16" : "gemm"; }
};

// The input is a float32 constant of [depth, columns], or of [columns, depth] if `transposed`.
inline PackedWeights pack_weights(OpContext& op, size_t input, int64_t depth, int64_t columns,
                                  bool transposed) {
  const bool rounds = op.options().precision == Precision::BF16;
  const std::string form =
      format("matrix {} by {}, transposed {}, bf16 {}", depth, columns, transposed, rounds);
  return *op.packed<PackedWeights>(input, form, [&](const Tensor& weights) {
    const auto in_new_block = [&](Precision precision, const auto& pack) {
      const auto memory =
          std::make_shared<const Block>(kernels::packed_floats(depth, columns, precision) * sizeof(float));
      return PackedWeights{memory, pack(reinterpret_cast<float*>(memory->data()))};
    };
    const kernels::MatrixView view{reinterpret_cast<const UnalignedFloat*>(weights.data()), depth, columns,
                                   transposed ? depth : columns, transposed};
    const PackedWeights exact = in_new_block(
        Precision::F32, [&](float* memory) { return kernels::parallel_pack_matrix(view, memory); });
    return rounds ? in_new_block(Precision::BF16,
                                 [&](float* memory) { return kernels::round_to_bf16(exact.matrix, memory); })
                  : exact;
  });
}

}  // namespace onnxrun
