// y = scale[c] * x + shift[c] for each channel c, which is what BatchNormalization does when it is not
// training.
#pragma once

#include <optional>
#include <vector>

#include "optimize/editor.h"

namespace onnxrun {

struct ChannelAffine {
  std::vector<float> scale;
  std::vector<float> shift;
};

// Nothing unless the node is such a BatchNormalization, with float32 constants.
std::optional<ChannelAffine> batch_norm_as_affine(const Editor& editor, const Node& node);

}  // namespace onnxrun
