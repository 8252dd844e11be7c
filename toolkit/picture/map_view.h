// An output that is a map of a picture, read by rows at its own size or at the source's.
#pragma once

#include "toolkit/picture/resample.h"
#include "toolkit/picture/tensors.h"

namespace onnxrun::toolkit {

// Which axes of a tensor are which.
struct Arrangement {
  Size size;
  int64_t channels;
  Layout layout;
};

// For 1, 3 or 4 channels.
std::optional<Arrangement> as_colours(const TensorType& type);

// For any number. They lie at the end that leaves the map the more like `picture`, or else at the smaller.
std::optional<Arrangement> as_channels(const TensorType& type, std::optional<Size> picture);

class MapView {
 public:
  MapView(const Tensor& tensor, const Arrangement& arrangement);

  // Takes the map to cover the frame, and lays it on the source. What was cropped away is zero. Without a
  // `filter` the nearest value is taken, as labels need.
  void undo(const Placement& placement, std::optional<Filter> filter);

  Size size() const {
    return columns_.empty() ? arrangement_.size : Size{std::ssize(columns_), std::ssize(rows_)};
  }
  int64_t channels() const { return arrangement_.channels; }

  // Valid until the next call.
  std::span<const float> row(int64_t y, int64_t channel);

  // All of it, with the tensor's type and order of axes.
  Tensor whole();

 private:
  TensorType type_;
  Tensor values_;  // floats
  Arrangement arrangement_;
  std::vector<Taps<double>> columns_;
  std::vector<Taps<double>> rows_;
  std::vector<float> mixed_;  // at the map's width
  std::vector<float> row_;
};

}  // namespace onnxrun::toolkit
