// Constant weights that stay in 4, 8 or 16 bits, as the inputs of a node.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "kernels/matmul/compact.h"
#include "ops/op.h"

namespace onnxrun {

// The codes are [depth, columns], or [columns, depth] if `transposed`. So are their scales and zero points,
// with one row for each block.
struct CompactParameters {
  int64_t depth = 0;
  bool transposed = false;
  int64_t block = 0;  // 0 for the whole depth
  int64_t packed_bits =
      0;  // if set, each byte of codes and of integer zero points holds several, along the depth
  int64_t zero_point = 0;    // where no input has them
  std::vector<float> table;  // if given, what each code stands for; the first of a byte is then its high half
  bool may_quantize = false;  // the rows that meet them
  kernels::Activation activation;

  bool operator==(const CompactParameters&) const = default;
};

// The inputs of the operators that read such weights. The first and the fourth are each operator's own.
namespace compact_input {
enum : size_t { kCodes = 1, kBias = 2, kScales = 4, kZeroPoints = 5 };
}

class CompactWeights {
 public:
  // Checks the node's weights, and its bias.
  explicit CompactWeights(OpContext& op);

  // Gives the matrix its memory, which all plans share and copies of this keep alive.
  void pack(OpContext& op);

  const kernels::CompactMatrix& matrix() const { return matrix_; }

  static const CompactParameters& parameters(OpContext& op);

 private:
  kernels::CompactMatrix matrix_;
  std::array<std::shared_ptr<const Block>, 3> memory_;
};

// "gemm int8 by int4"
std::string kernel_name(const kernels::CompactProduct& product);

}  // namespace onnxrun
