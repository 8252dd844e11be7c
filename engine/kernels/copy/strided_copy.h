// The one strided copy: it transposes, slices, reverses, broadcasts, fills and pastes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/shape.h"

namespace onnxrun::kernels {

// Does `target[index . target_strides] = source[index . source_strides]` for each index within `shape`.
// Strides count elements and may be negative; the source's may also be zero. No element may be written twice,
// or both read and written.
class StridedCopy {
 public:
  StridedCopy(const Shape& shape, const Ints& source_strides, const Ints& target_strides,
              int64_t element_size);

  // To a dense row-major target.
  StridedCopy(const Shape& shape, const Ints& source_strides, int64_t element_size)
      : StridedCopy(shape, source_strides, strides_of(shape), element_size) {}

  // Transposes a dense source: axis i of the target is axis `order[i]` of the source.
  static StridedCopy transpose(const Shape& source_shape, const Ints& order, int64_t element_size);

  // The pointers are to the elements at index zero, and need no alignment. Uses the thread pool.
  void operator()(const void* source, void* target) const;

 private:
  // Steps are in bytes.
  struct Axis {
    int64_t size = 1;
    int64_t source_step = 0;
    int64_t target_step = 0;
  };

  void choose_tiles();
  void copy_tiles(const std::byte* source, std::byte* target, int64_t begin, int64_t end) const;
  void copy_tile(const std::byte* source, std::byte* target, int64_t rows, int64_t columns) const;

  // The work is a stack of planes, cut into tiles. An item is an element, or a short contiguous run of them.
  int64_t item_size_;
  Axis rows_;
  Axis columns_;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  std::vector<Axis> tiles_;  // the outer axes, then the tiles down a plane, then those across it
  int64_t tile_count_ = 0;
};

// memcpy on the thread pool. Does nothing if `size` is zero or the pointers are equal.
void copy_bytes(const void* source, void* target, int64_t size);

// Writes `count` copies of the element at `value`, on the thread pool.
void fill(const void* value, int64_t element_size, void* target, int64_t count);

}  // namespace onnxrun::kernels
