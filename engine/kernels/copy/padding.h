// Padding and cropping a tensor of any rank, as a short list of strided copies.
#pragma once

#include <vector>

#include "kernels/copy/strided_copy.h"

namespace onnxrun::kernels {

enum class PadMode { Constant, Reflect, Edge, Wrap };

// Negative amounts crop, and do so before anything is padded.
class Padding {
 public:
  // `before` is the amount at the start of each axis. The output may not be empty, and unless the mode is
  // Constant, some of the input must be left along each axis.
  Padding(const Shape& input, const Shape& output, const Ints& before, PadMode mode, int64_t element_size);

  void operator()(const std::byte* input, const std::byte* constant, std::byte* output) const;

  // The part of an axis of the output that comes straight from the input.
  static Range interior(int64_t input_size, int64_t output_size, int64_t before);

 private:
  enum class Source { Input, Constant, Output };

  // Offsets are in bytes.
  struct Step {
    Source source;
    int64_t source_offset;
    int64_t target_offset;
    StridedCopy copy;
  };

  void add_border(Shape block, int64_t edge, size_t axis, int64_t width, int64_t direction);

  PadMode mode_;
  int64_t element_size_;
  Ints strides_;  // of the output
  std::vector<Step> steps_;
};

}  // namespace onnxrun::kernels
