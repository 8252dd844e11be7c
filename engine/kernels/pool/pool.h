// Pooling of images laid out as [planes, spatial..., pixel], on all threads. Channels-first images have a
// plane for each channel and a pixel of 1; channels-last ones have a plane for each frame.
#pragma once

#include <cstddef>

#include "kernels/conv/window_geometry.h"

namespace onnxrun::kernels {

// A maximum is NaN if its window holds one. A window that lies wholly in the padding gives the lowest value
// there is, or an average or norm of 0.
struct Pool {
  enum class Kind { Max, Average, AverageWithPadding, Norm };

  Kind kind = Kind::Max;
  WindowGeometry geometry;
  int64_t planes = 1;
  int64_t pixel = 1;
  double power = 2;  // of a norm

  // The share that one axis has in the divisor of a window's average.
  int64_t divisor(const WindowAxis& axis, int64_t window) const {
    if (kind == Kind::Average) return std::max<int64_t>(axis.taps(window).size(), 1);
    const int64_t room = axis.image + axis.pad_end - axis.start(window);
    return std::clamp<int64_t>(ceil_div(std::max<int64_t>(room, 0), axis.dilation), 1, axis.kernel);
  }
};

// For any rank, and for float, double, int8_t and uint8_t; `pixel` must be 1. `indices`, unless null, gets
// the place of each maximum in the input, with the spatial axes reversed if `column_major`, or else -1.
template <class T>
void pool_plainly(const Pool& pool, const T* input, T* output, int64_t* indices = nullptr,
                  bool column_major = false);

// Vectorised maxima and averages of floats in up to three dimensions.
class FloatPool {
 public:
  static bool supports(const Pool& pool) {
    return pool.kind != Pool::Kind::Norm && pool.geometry.rank() <= 3;
  }
  explicit FloatPool(Pool pool);

  size_t scratch_bytes() const;
  void run(const float* input, float* output, std::byte* scratch) const;

  // What each window of one axis covers.
  struct Axis {
    int64_t step = 0;  // from one tap to the next, in floats
    Ints offsets;      // of the first tap on the image, in floats
    Ints taps;
    std::vector<float> divisors;
  };

  struct Plan {
    Pool pool;  // of rank 3
    Axis axes[3];
    int64_t line_size =
        0;  // if not 0, rows are pooled into a padded line of so many floats, and then along it
  };

 private:
  Plan plan_;
};

}  // namespace onnxrun::kernels
