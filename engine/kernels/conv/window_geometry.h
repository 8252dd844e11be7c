// Where the windows of a convolution, a pool or Col2Im lie on an image.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/shape.h"

namespace onnxrun::kernels {

// Tap t of window w lies at `start(w) + t * dilation`; outside [0, image) that is padding. Convolutions and
// pools read the image and give a result for each window. ConvTranspose and Col2Im go the other way.
struct WindowAxis {
  int64_t image = 1;
  int64_t windows = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;  // never negative
  int64_t pad_end = 0;    // ceil_mode's last window may reach beyond it; negative only for ConvTranspose

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  int64_t start(int64_t window) const { return window * stride - pad_begin; }

  // How far the last window reaches past the image; negative if it stops short of the end.
  int64_t overhang() const { return start(windows - 1) + extent() - image; }

  // The taps of a window that lie on the image.
  Range taps(int64_t window) const { return steps_on_image(start(window), dilation, kernel); }

  // The windows in which this tap lies on the image.
  Range windows_with(int64_t tap) const {
    return steps_on_image(tap * dilation - pad_begin, stride, windows);
  }

  // The i below `count` for which `first + i * step` is on the image.
  Range steps_on_image(int64_t first, int64_t step, int64_t count) const {
    const int64_t end = first < image ? std::min(count, ceil_div(image - first, step)) : 0;
    return {std::min(end, first < 0 ? ceil_div(-first, step) : 0), end};
  }

  bool operator==(const WindowAxis&) const = default;
};

struct WindowGeometry {
  std::vector<WindowAxis> axes;

  int64_t rank() const { return std::ssize(axes); }

  // One field of every axis, as in `each(&WindowAxis::stride)`.
  Ints each(int64_t WindowAxis::* field) const {
    Ints values;
    for (const WindowAxis& axis : axes) values.push_back(axis.*field);
    return values;
  }
  Shape image_shape() const { return each(&WindowAxis::image); }
  Shape windows_shape() const { return each(&WindowAxis::windows); }
  Shape kernel_shape() const { return each(&WindowAxis::kernel); }

  // The same windows with leading axes of size 1 added, so that one loop serves every rank up to `new_rank`.
  WindowGeometry with_rank(int64_t new_rank) const {
    WindowGeometry result = *this;
    result.axes.insert(result.axes.begin(), std::max<int64_t>(new_rank - rank(), 0), WindowAxis{});
    return result;
  }
};

}  // namespace onnxrun::kernels
