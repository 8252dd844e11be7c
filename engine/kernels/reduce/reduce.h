// The one reduction: any axes, folded in double precision or in 64-bit integers.
#pragma once

#include <cstddef>
#include <vector>

#include "core/shape.h"
#include "kernels/reduce/fold.h"

namespace onnxrun::kernels {

// What becomes of a total.
enum class Finish { None, Mean, Sqrt, Log };

// How work is split depends on the shape alone, so any number of threads gives the same bytes.
class Reduction {
 public:
  // `axes` are distinct and not negative, and the result is not empty. Sqrt and Log are for floats.
  Reduction(DataType dtype, const Shape& shape, const Ints& axes, Fold fold, Finish finish);

  size_t scratch_bytes() const { return scratch_bytes_; }
  void run(const std::byte* input, std::byte* output, std::byte* scratch) const;

 private:
  // Folds [outer, length, inner] to [outer, parts, inner].
  struct Pass {
    int64_t outer;
    int64_t length;
    int64_t inner;
    int64_t parts;
    int64_t item_size;
    FoldFunction fold;
    size_t scratch_offset;
  };
  using FinishFunction = void (*)(const void* totals, void* output, int64_t count, Finish finish,
                                  int64_t folded);

  void run_pass(const Pass& pass, const std::byte* source, std::byte* target) const;

  std::vector<Pass> passes_;
  size_t scratch_bytes_ = 0;
  Finish finish_;
  FinishFunction finish_function_ = nullptr;
  int64_t folded_ = 1;  // elements for each result
};

}  // namespace onnxrun::kernels
