// The one loop of all elementwise operators. It runs a short program of row functions over blocks that stay
// in the first cache, so that only the inputs and the result ever touch memory.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/shape.h"
#include "kernels/elementwise/row_functions.h"

namespace onnxrun::kernels {

// Each step gives one row, and the last gives the result. Steps read earlier ones, by position.
struct ProgramStep {
  enum class Kind { Input, Constant, Function };

  Kind kind = Kind::Function;
  int64_t item_size = 0;

  size_t input = 0;
  uint64_t constant = 0;  // the bytes of one element
  RowFunction function = nullptr;
  std::vector<int> arguments;
  RowSettings settings;
};
using Program = std::vector<ProgramStep>;

inline constexpr size_t kLongestProgram = 512;

class BroadcastLoop {
 public:
  // The program ends in a function. `shape` is not empty, and each input's shape broadcasts to it.
  BroadcastLoop(Program program, const std::vector<Shape>& input_shapes, const Shape& shape);

  // `output` may be the memory of an input that has its shape and item size.
  void run(std::span<std::byte* const> inputs, std::byte* output) const;

 private:
  struct Placement {
    bool is_needed = false;
    int buffer = -1;  // none for the result, and for an input whose blocks are dense already
    Ints strides;     // of an input or constant, along `shape_`
  };

  void merge_axes(const std::vector<Shape>& input_shapes, const Shape& shape);
  void choose_blocks(int64_t longest);
  int assign_buffers();
  void run_blocks(std::span<std::byte* const> inputs, std::byte* output, Range blocks) const;

  Program program_;
  std::vector<Placement> placements_;
  Shape shape_;

  // A block is up to `block_rows_` positions along `block_axis_`, with the whole of the axes after it.
  int64_t block_axis_ = 0;
  int64_t block_rows_ = 0;
  int64_t row_length_ = 1;
  Shape grid_;
  int64_t buffer_bytes_ = 0;
};

}  // namespace onnxrun::kernels
