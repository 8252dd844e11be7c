// The exact product of two matrices of bytes, less their zero points. Sums wrap around at 32 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/shape.h"
#include "core/system/threads.h"
#include "kernels/elementwise/quantize.h"
#include "kernels/simd/activation.h"

namespace onnxrun::kernels {

// The right-hand matrix as a model has it.
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  int64_t depth = 0;
  int64_t columns = 0;
  bool transposed = false;  // column after column
  int64_t taps = 1;         // a transposed column is [channel][tap], and is multiplied as [tap][channel]
  const uint8_t* zero_points = nullptr;  // null if all are zero
  bool zero_point_per_column = false;

  uint8_t flip() const { return is_signed ? 0x80 : 0; }
  int unsigned_zero(int64_t column) const {
    return (zero_points != nullptr ? zero_points[zero_point_per_column ? column : 0] : 0) ^ flip();
  }
  // An element of a transposed matrix, less its zero point.
  int centred(int64_t column, int64_t index) const {
    return (data[column * depth + index] ^ flip()) - unsigned_zero(column);
  }
};

// How the sums stay exact. Without an instruction for quads of bytes, the quick one multiplies pairs of them
// into 16 bits, which holds as long as the signed factors of either sign add up to 128 at most.
struct ByteScheme {
  enum class Kind {
    Quads,
    // The weights are the signed factors, and `run` quads add up in 16 bits. The few quads that would not fit
    // are found while packing, and multiplied apart.
    SmallWeights,
    // The inputs, moved to lie around zero, are the signed factors. The few quads that would not fit are
    // found on each run, and multiplied apart.
    SmallInputs,
    // Both factors are signed, and the products go straight into 32 bits: two, four or eight at a time.
    Widening,
    SignedQuads,
    Octets,
  };

  Kind kind = Kind::Quads;
  int64_t run = 1;

  const char* name() const;
  bool sums_in_16_bits() const { return kind == Kind::SmallWeights || kind == Kind::SmallInputs; }
};

// The best for any weights, which packs them without allocating; and the best for these.
ByteScheme general_byte_scheme();
ByteScheme best_byte_scheme(const ByteMatrix& matrix);
// All that this CPU can run.
std::vector<ByteScheme> byte_schemes();

// The number of columns that the kernels take at once.
int64_t byte_panel_width();

struct PackedBytes {
  ByteScheme scheme;
  const uint8_t* quads = nullptr;        // [panel][quad][column][4], or for Octets [panel][octet][column][8]
  const int32_t* column_sums = nullptr;  // of the weights less their zero points
  const int32_t* zeros = nullptr;        // what is left to take from each column's bytes; null if nothing is
  // For each panel the quads that are multiplied apart: the index of each, and then a word for each column.
  std::vector<std::vector<int32_t>> spills;
};

// `memory` has packed_bytes_size bytes, at a multiple of kAlignment. Threaded.
int64_t packed_bytes_size(int64_t depth, int64_t columns);
PackedBytes pack_bytes(const ByteMatrix& matrix, ByteScheme scheme, std::byte* memory);

// What becomes of the sums. Null pointers are steps left out.
//   Sums:    sum + integer_bias
//   Floats:  activation(Sums * (input_scale * weight_scales) + bias + residual)
//   Bytes:   the same without the residual, quantised as `result`; then `table`; then `addition` of the
//            residual. The activation must be Relu or Clip, if any.
struct IntegerOutput {
  enum class Type { Sums, Floats, Bytes };

  Type type = Type::Sums;
  void* data = nullptr;
  int64_t stride = 0;  // in elements, and the residual's too
  const int32_t* integer_bias = nullptr;
  float input_scale = 1;
  const float* weight_scales = nullptr;
  bool scale_per_column = false;
  const float* bias = nullptr;
  const void* residual = nullptr;  // of the output's type; floats may be the output itself
  Activation activation;
  Quantization result;
  const ByteTable* table = nullptr;
  const ByteArithmetic* addition = nullptr;

  // The part that begins at this row and column.
  IntegerOutput from(int64_t row, int64_t column) const;
};

// The limits of `to`, narrowed to what Relu or Clip leaves.
Interval limits_after(const Activation& activation, const Quantization& to);

// The left-hand matrix: dense rows at `data`, or else those that `gather(rows, target, stride)` writes. It
// may spoil kGatherSlack bytes past the end of a row before it writes the next.
struct ByteRows {
  static constexpr int64_t kGatherSlack = 64;

  const uint8_t* data = nullptr;
  Quantization quantization;
  const Callback<Range, uint8_t*, int64_t>* gather = nullptr;
};

// Cuts an output into blocks of up to `most_rows` rows, and narrows them until all threads have even work.
class BlockGrid {
 public:
  BlockGrid(int64_t rows, int64_t most_rows, int64_t columns, int64_t depth, int threads);

  int64_t block_rows() const { return block_rows_; }
  // Calls `task(rows, columns, worker)`. Blocks of the same rows come one after another.
  void for_each(Callback<Range, Range, int> task) const;

 private:
  int64_t rows_;
  int64_t columns_;
  int64_t block_rows_;
  int64_t block_columns_;
};

// `count` products of the same sizes. Making them ready takes no time.
class ByteProducts {
 public:
  ByteProducts(int64_t count, int64_t rows, int64_t depth, int64_t columns);

  int64_t scratch_bytes() const { return thread_count() * worker_bytes_; }
  // Calls `task(index, scratch)`, which is to call `run`. Many run side by side, and a few on all threads.
  void for_each(std::byte* scratch, Callback<int64_t, std::byte*> task) const;
  void run(const ByteRows& left, const PackedBytes& right, const IntegerOutput& output,
           std::byte* scratch) const;

 private:
  int64_t count_;
  int64_t depth_;
  int threads_;  // of each product
  BlockGrid grid_;
  int64_t worker_bytes_;
};

// Packed weights: the memory that they were given, and the matrices in it if they are in that form.
struct ByteWeights {
  const std::byte* memory = nullptr;
  std::vector<PackedBytes> matrices;
};

// Packs a transposed matrix as so many of equal width, one after another.
ByteWeights pack_column_groups(const ByteMatrix& matrix, int64_t groups, ByteScheme scheme,
                               std::byte* memory);

struct ByteData {
  const uint8_t* input = nullptr;
  Quantization quantization;
  const ByteWeights* weights = nullptr;
  IntegerOutput output;
  std::byte* scratch = nullptr;
};

// Products or a convolution, made ready for their shapes and for the current number of threads.
struct BytePlan {
  const char* name = "";  // plans of one name pack the same weights alike
  int64_t packed_bytes = 0;
  int64_t scratch_bytes = 0;
  // A convolution's matrix has a column for each filter. Only `constant` weights are worth studying.
  std::function<ByteWeights(const ByteMatrix& matrix, bool constant, std::byte* memory)> pack;
  std::function<void(const ByteData&)> run;
};

}  // namespace onnxrun::kernels
