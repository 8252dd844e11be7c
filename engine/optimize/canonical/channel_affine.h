// y = scale[c] * x + shift[c] for each channel c, which is what BatchNormalization does when it is not
// training.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace onnxrun {

struct ChannelAffine {
  std::vector<float> scale;
  std::vector<float> shift;
};

// Nothing unless the node is such a BatchNormalization, with float32 constants for that many channels.
std::optional<ChannelAffine> batch_norm_as_affine(const Graph& graph, const Node& node, int64_t channels);

}  // namespace onnxrun
