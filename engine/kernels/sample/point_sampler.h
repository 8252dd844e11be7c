// Reading channels-first images of any rank at arbitrary points.
#pragma once

#include <cstddef>

#include "core/dtype.h"
#include "core/shape.h"
#include "core/system/threads.h"

namespace onnxrun::kernels {

struct PointSampler {
  enum class Filter { Linear, Nearest, Cubic };
  // What lies beyond the image: zeros, the edge, or a mirror that stands on the outermost pixels' edges or
  // centres.
  enum class Padding { Zeros, Border, MirrorAtEdge, MirrorAtCentre };

  static constexpr int64_t kMostTaps = 2048;

  Shape image;
  Filter filter = Filter::Linear;
  Padding padding = Padding::Zeros;
  DataType dtype = DataType::Float32;  // float32 or float64, or any type for Filter::Nearest
  int64_t images = 0;
  int64_t channels = 0;
  int64_t points = 0;  // in each image

  // The pixels that a point reads, or some number above kMostTaps, which is too many.
  int64_t taps() const;

  // From [images, channels, image...] to [images, channels, points], on all threads.
  // `locate(image, point, coordinates)` gives a point's place along each axis, in pixels.
  void run(const std::byte* input, std::byte* output, Callback<int64_t, int64_t, double*> locate) const;
};

}  // namespace onnxrun::kernels
