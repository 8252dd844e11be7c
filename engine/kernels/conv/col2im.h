// Summing windows back into an image of any rank, on all threads. Neither tensor may be empty.
#pragma once

#include <cstddef>

#include "core/dtype.h"
#include "kernels/conv/window_geometry.h"

namespace onnxrun::kernels {

// From [planes, kernel..., windows...] to [planes, image...], in any of Numbers or bool.
//
// One tap of a row of windows lands on every stride-th element of an image row. Sums are therefore kept with
// each row dealt out by position modulo the stride, where such a run is contiguous, and interleaved at the
// end.
class Col2Im {
 public:
  Col2Im(const WindowGeometry& geometry, int64_t planes, DataType dtype);

  size_t scratch_bytes() const;
  void run(const std::byte* columns, std::byte* image, std::byte* scratch) const;

  // `rows` runs of `size` elements. The floats' version may add zeros to a vector's worth beyond each.
  struct Runs {
    int64_t rows;
    int64_t size;
    int64_t source_step;
    int64_t target_step;
  };

 private:
  // Steps are in elements.
  struct Axis : WindowAxis {
    int64_t tap_step = 0;
    int64_t window_step = 0;
    int64_t sum_step = 0;
  };
  struct Tap {
    int64_t source;
    int64_t target;
    int64_t size;
  };

  size_t block_bytes() const;
  void add_windows(size_t index, const Axis& axis, const std::byte* columns, std::byte* sums) const;

  std::vector<Axis> axes_;  // all but the last, and at least one
  std::vector<Tap> taps_;   // of the last axis
  Ints places_;             // of each element of a row among its sums
  int64_t planes_;
  int64_t column_plane_ = 0;
  int64_t block_rows_ = 0;  // along the first axis, in one task
  int64_t element_size_;
  void (*add_)(const Runs& runs, const std::byte* source, std::byte* target) = nullptr;
};

// From floats [frames, windows..., channels, kernel...] to [frames, image..., channels].
class ChannelsLastCol2Im {
 public:
  ChannelsLastCol2Im(const WindowGeometry& geometry, int64_t frames, int64_t channels);

  size_t scratch_bytes() const;
  void run(const float* columns, float* image, std::byte* scratch) const;

 private:
  int64_t patch_floats() const;
  void fill_rows(const float* columns, float* image, Range rows, float* patch) const;
  void add_patch(size_t index, Range taps, const int64_t* window, const float* patch, const float* next,
                 float* image) const;

  WindowGeometry geometry_;
  int64_t frames_;
  int64_t channels_;
  Ints tap_steps_;    // in a patch of [kernel..., channels]
  Ints image_steps_;  // in floats
  Shape windows_;
};

}  // namespace onnxrun::kernels
