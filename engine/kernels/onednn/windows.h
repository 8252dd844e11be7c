// The Col2Im that is a reorder for oneDNN.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "kernels/conv/window_geometry.h"

namespace onnxrun::kernels::onednn {

struct FloatKernel {
  std::string name;
  size_t scratch_bytes = 0;
  std::function<void(const float* input, float* output, std::byte* scratch)> run;
};

// From [planes, kernel..., windows...] to [planes, image...], if the windows tile the image exactly.
std::optional<FloatKernel> plan_tiling(const WindowGeometry& geometry, int64_t planes);

}  // namespace onnxrun::kernels::onednn
