// The kernels among which a compact product chooses. Each runs on the calling thread.
#pragma once

#include "kernels/matmul/compact.h"

namespace onnxrun::kernels {

// Some terms of a row of A, in 8 bits. For 4-bit codes the even ones of every eight come first, as the low
// halves of a word's bytes do.
struct QuantizedGroup {
  int8_t terms[kGroupTerms];
  float scale;
  int16_t negated_sums[2];  // of the first and the second pair in every four
};

void quantize_row(const float* a, const CompactMatrix& b, QuantizedGroup* groups);

// `columns` start at a panel, and `c` at column 0. These two leave the activation to their caller.
void multiply_quantized(int64_t rows, const QuantizedGroup* a, const CompactMatrix& b, Range columns,
                        const GemmOutput& c);
// `a` is filled up with zeros to whole groups.
void multiply_decoding(const float* a, const CompactMatrix& b, Range columns, const GemmOutput& c);

// Writes a part of B as the float32 product packs it. `depth` starts at a word.
void decode_block(const CompactMatrix& b, Range depth, Range columns, float* memory);

}  // namespace onnxrun::kernels
