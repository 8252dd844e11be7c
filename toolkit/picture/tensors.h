// From a picture to a model's input.
#pragma once

#include <optional>

#include "toolkit/picture/picture.h"

namespace onnxrun::toolkit {

enum class Layout { ChannelsFirst, ChannelsLast };

inline bool is_channel_count(int64_t size) { return size == 1 || size == 3 || size == 4; }

// A sample becomes (sample / white * scale - mean) / deviation.
struct Levels {
  std::optional<double> scale;    // by default 1 for a float tensor, and 255 for an integer one
  std::vector<double> mean;       // none, one for all channels, or one for each in the tensor's order
  std::vector<double> deviation;  // likewise
  bool bgr = false;
};

// The rule of Levels for one channel of a tensor.
struct ChannelLevels {
  ChannelLevels(const Levels& levels, DataType dtype, int64_t channel, int64_t channels);

  double value_of(double brightness) const { return (brightness * scale - mean) / deviation; }
  double brightness_of(double value) const { return (value * deviation + mean) / scale; }

  int64_t colour;  // the picture's channel
  double scale;
  double mean;
  double deviation;
};

// Of shape [channels, height, width] or [height, width, channels].
Tensor picture_to_tensor(const Picture& picture, DataType dtype, Layout layout, const Levels& levels);

}  // namespace onnxrun::toolkit
