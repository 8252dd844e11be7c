// Where Resize takes each output position of one axis from.
#pragma once

#include "kernels/sample/resample.h"

namespace onnxrun {

// The enumerators are in the order of the attributes' choices.
struct ResizeMethod {
  enum class Filter { Nearest, Linear, Cubic };
  enum class Transform {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfHalfPixel,
    Crop
  };
  enum class Rounding { PreferFloor, PreferCeil, Floor, Ceil, FloorIfEnlarging };

  Filter filter = Filter::Nearest;
  Transform transform = Transform::Asymmetric;
  Rounding rounding = Rounding::FloorIfEnlarging;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;
};

struct ResizeAxis {
  ResizeMethod method;
  int64_t input_size = 0;
  int64_t output_size = 0;
  double length = 0;  // input_size times the scale: output_size before it was rounded
  double crop_start = 0;
  double crop_end = 1;

  // Sets output_size and length.
  void scale_by(double scale);

  bool is_unchanged() const;
  // The input positions that these outputs may read. It moves forward as they do.
  Range reach(Range outputs) const;
  // The table for `outputs`, given only the `inputs` of the axis, which must cover their reach.
  kernels::ResampleAxis tabulate(Range outputs, Range inputs) const;

 private:
  double coordinate(int64_t output) const;
  double stretch() const;
  double radius() const;
  int64_t taps() const;
  int64_t nearest(double coordinate) const;
  Range support(double coordinate) const;
  Range clamp(Range positions) const;
  Range weigh(double coordinate, double* weights) const;
};

}  // namespace onnxrun
