// Resampling a tensor along any of its axes in one pass, by a table of sources and weights for each axis.
#pragma once

#include <cstddef>
#include <vector>

#include "core/tensor.h"

namespace onnxrun::kernels {

// Output position i is the sum of `weights[i * taps + t] * input[sources[i].begin + t]` over its sources. One
// with a single source is a copy of that, and one with none takes the fill value.
struct ResampleAxis {
  int64_t input_size = 0;
  std::vector<Range> sources;  // empty if the axis stays as it is
  int64_t taps = 1;
  std::vector<double> weights;

  bool is_unchanged() const { return sources.empty(); }
  int64_t output_size() const { return is_unchanged() ? input_size : std::ssize(sources); }
};

// Each output row is made by blending a few input rows into one, and then resampling along that.
class Resampler {
 public:
  // `fill` is a scalar of the tensor's type. Unless that is float32 or float64, no position may have more
  // than one source. Neither the input nor the output may be empty.
  Resampler(std::vector<ResampleAxis> axes, Tensor fill);

  size_t scratch_bytes() const;
  void run(const std::byte* input, std::byte* output, std::byte* scratch) const;

  // An axis with the stride of its input, in elements, and with its weights in float32 too.
  struct Axis : ResampleAxis {
    int64_t stride = 0;
    std::vector<float> float_weights;
  };

  // The row's axis spelled out for each element, tap by tap, for pixels too small to fill a vector.
  struct Gathers {
    std::vector<int32_t> indices;
    std::vector<float> weights;
  };

 private:
  void tabulate_gathers();
  size_t row_bytes() const;
  void make_row(const std::byte* input, int64_t row, std::byte* output, std::byte* scratch) const;
  template <class T>
  void blend_rows(const T* input, const int64_t* position, size_t depth, T* sum) const;
  void resample_row(const std::byte* input, std::byte* output) const;
  void fill(std::byte* output, int64_t count) const;

  std::vector<Axis> leading_;
  Axis row_;  // its stride is the size of a pixel: the unchanged axes after it
  Gathers gathers_;
  Ints filled_pixels_;
  Tensor fill_;
  int64_t element_size_;
};

}  // namespace onnxrun::kernels
