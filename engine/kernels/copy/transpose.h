// The vector transpose inside StridedCopy.
#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxrun::kernels {

// Fills `rows` x `columns` 4-byte words of the target from `columns` x `rows` of the source. Steps are the
// bytes from one row to the next. Returns false, having done nothing, if the block is too thin for vectors.
bool transpose_words(const std::byte* source, int64_t source_step, std::byte* target, int64_t target_step,
                     int64_t rows, int64_t columns);

// The same with steps in floats.
inline bool transpose_floats(const float* source, int64_t source_step, float* target, int64_t target_step,
                             int64_t rows, int64_t columns) {
  return transpose_words(reinterpret_cast<const std::byte*>(source), source_step * sizeof(float),
                         reinterpret_cast<std::byte*>(target), target_step * sizeof(float), rows, columns);
}

}  // namespace onnxrun::kernels
