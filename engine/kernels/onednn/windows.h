// The pools and the Col2Im for which oneDNN has both a fast kernel and the right answer.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "kernels/pool/pool.h"

namespace onnxrun::kernels::onednn {

struct FloatKernel {
  std::string name;
  size_t scratch_bytes = 0;
  std::function<void(const float* input, float* output, std::byte* scratch)> run;
};

// Never a maximum, since oneDNN's drops NaN and turns -infinity into the lowest finite float.
std::optional<FloatKernel> plan_pool(const Pool& pool);

// From [planes, kernel..., windows...] to [planes, image...], if the windows tile the image exactly.
std::optional<FloatKernel> plan_tiling(const WindowGeometry& geometry, int64_t planes);

}  // namespace onnxrun::kernels::onednn
