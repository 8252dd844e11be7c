// Takes the place of onednn/ in a build without oneDNN. It declines every problem, so our own kernels serve.
#include "kernels/conv/algorithms.h"
#include "kernels/onednn/version.h"
#include "kernels/onednn/windows.h"

namespace onnxrun::kernels {

std::optional<std::string> onednn::version() { return std::nullopt; }

std::optional<onednn::FloatKernel> onednn::plan_tiling(const WindowGeometry&, int64_t) {
  return std::nullopt;
}

std::optional<ConvPlan> plan_onednn_conv(const Convolution&, bool) { return std::nullopt; }

std::optional<OneDnnConv> plan_narrow_groups_conv(const Convolution&, bool, bool) { return std::nullopt; }

}  // namespace onnxrun::kernels
