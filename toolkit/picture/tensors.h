// From a picture to a model's input, and from an output to a picture.
#pragma once

#include <optional>

#include "toolkit/formats/output_file.h"
#include "toolkit/picture/picture.h"

namespace onnxrun {

enum class Layout { ChannelsFirst, ChannelsLast };

// A sample becomes (sample / white * scale - mean) / deviation.
struct Levels {
  std::optional<double> scale;    // by default 1 for a float tensor, and 255 for an integer one
  std::vector<double> mean;       // none, one for all channels, or one for each in the tensor's order
  std::vector<double> deviation;  // likewise
  bool bgr = false;
};

// Of shape [channels, height, width] or [height, width, channels].
Tensor picture_to_tensor(const Picture& picture, DataType dtype, Layout layout, const Levels& levels);

// Three or four channels are written as colours, by the inverse of `levels`. One channel becomes a heat map
// from its least value to its greatest, laid over `backdrop` if there is one.
void write_tensor_as_png(OutputFile& file, const Tensor& tensor, const Levels& levels,
                         const Picture* backdrop);

}  // namespace onnxrun
