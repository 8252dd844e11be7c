// Resizing and cropping. For 8-bit pictures the result is Pillow's, to the bit.
#pragma once

#include <optional>

#include "toolkit/picture/picture.h"

namespace onnxrun {

enum class Filter { Bilinear, Bicubic };

// First the resize and then the crop, as in torchvision.
struct Framing {
  std::optional<Size> resize;
  int64_t shorter_side = 0;  // if not zero, resizes to this and keeps the proportions
  std::optional<Size> crop;  // about the centre
  Filter filter = Filter::Bilinear;
};

Picture frame(const Picture& picture, const Framing& framing);

}  // namespace onnxrun
