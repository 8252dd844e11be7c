// Resizing, cropping and padding. For 8-bit pictures the result is Pillow's, to the bit.
#pragma once

#include <optional>

#include "toolkit/picture/picture.h"

namespace onnxrun::toolkit {

enum class Filter { Bilinear, Bicubic };

// First the resize and then the crop, as in torchvision; or else the letterbox.
struct Framing {
  std::optional<Size> resize;
  int64_t shorter_side = 0;       // if not zero, resizes to this and keeps the proportions
  std::optional<Size> crop;       // about the centre
  std::optional<Size> letterbox;  // the picture is fitted into this, centred on grey
  Filter filter = Filter::Bilinear;

  bool is_set() const { return resize || crop || letterbox; }
};

// Where a framing puts a picture, along one axis.
struct AxisPlacement {
  int64_t source = 0;
  int64_t resized = 0;
  int64_t framed = 0;
  int64_t offset = 0;  // of the resized picture in the frame: negative if it is cropped
  double scale = 1;    // before sizes are rounded to pixels

  double to_source(double position) const { return (position - static_cast<double>(offset)) / scale; }
};

struct Placement {
  AxisPlacement across;
  AxisPlacement down;

  Size source() const { return {across.source, down.source}; }
  Size framed() const { return {across.framed, down.framed}; }
};

Placement place(Size source, const Framing& framing);

Picture frame(const Picture& picture, const Framing& framing);

// One output sample is the weighted sum of the input samples from `first` on.
template <class Weight>
struct Taps {
  int64_t first = 0;
  std::vector<Weight> weights;
};

// For an output sample at `centre`, `step` from the next, both in input samples, of which only those in
// `valid` count. Shrinking widens the filter, so that it does not alias.
Taps<double> taps_at(double centre, double step, Range valid, Filter filter);

}  // namespace onnxrun::toolkit
