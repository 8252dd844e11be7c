// Float32 matrix products, C = A B. A is read where it lies; B is packed first, once for any number of
// products.
#pragma once

#include <cstdint>
#include <span>

#include "core/dtype.h"
#include "kernels/simd/activation.h"

namespace onnxrun::kernels {

// B before packing, at any address. Element (k, n) is data[k * stride + n], or data[n * stride + k] if
// transposed.
struct MatrixView {
  const UnalignedFloat* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t stride = 0;
  bool transposed = false;
};

// B in panels as wide as the register tile of this CPU. It does not own its memory.
struct PackedMatrix {
  const float* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  Precision precision = Precision::F32;

  // The floats that a column takes. With bf16 each holds two rows.
  int64_t words() const { return precision == Precision::BF16 ? (depth + 1) / 2 : depth; }
};

// The floats that a packed matrix takes: a whole number of cache lines.
int64_t packed_floats(int64_t depth, int64_t columns, Precision precision = Precision::F32);

// Packs on the calling thread. `memory` holds packed_floats and is best at a multiple of kAlignment.
PackedMatrix pack_matrix(const MatrixView& b, float* memory);

// Rounds a packed matrix to bfloat16. A product with it rounds A too, and sums in float32. Without
// `has_bf16()` the arithmetic is emulated, slowly.
PackedMatrix round_to_bf16(const PackedMatrix& b, float* memory);

// Where a product goes: C = activation(scale * A B + bias + addend).
struct GemmOutput {
  float* data = nullptr;
  int64_t stride = 0;
  float scale = 1;
  const float* bias = nullptr;    // one for each column
  const float* addend = nullptr;  // laid out as C, with its stride; it may be C itself
  Activation activation;
};

// A has `rows` rows of b.depth floats, `a_stride` apart. Any size may be 0. Runs on the calling thread and
// needs no scratch, so it suits the tasks of a parallel loop.
void gemm(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, const GemmOutput& c);

// The same results, on all threads.
PackedMatrix parallel_pack_matrix(const MatrixView& b, float* memory);
void parallel_gemm(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b,
                   const GemmOutput& c);

// Up to this many rows, B is better read where it lies than packed for one product. It must be aligned.
inline constexpr int64_t kFewRows = 8;
void unpacked_gemm(int64_t rows, const float* a, int64_t a_stride, const MatrixView& b, const GemmOutput& c);

// Packs B into `scratch` if there are more rows than that.
int64_t gemm_scratch_floats(int64_t rows, int64_t depth, int64_t columns);
void parallel_gemm(int64_t rows, const float* a, int64_t a_stride, const MatrixView& b, const GemmOutput& c,
                   float* scratch);

// Several products of the same A, in one parallel loop.
void parallel_gemm(int64_t rows, const float* a, int64_t a_stride, std::span<const PackedMatrix> b,
                   std::span<const GemmOutput> c);

}  // namespace onnxrun::kernels
