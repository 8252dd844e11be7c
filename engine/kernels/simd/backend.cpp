#include "kernels/simd/backend.h"

#include <hwy/targets.h>

#include "core/error.h"
#include "kernels/onednn/version.h"

namespace onnxrun::kernels {

std::string describe_backend() {
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  const int64_t best = usable & -usable;
  const std::string name = best == HWY_AVX3             ? "AVX-512"
                           : (best & HWY_ALL_NEON) != 0 ? "NEON"
                                                        : hwy::TargetName(best);
  const std::optional<std::string> version = onednn::version();
  return version ? format("oneDNN {}, {}", *version, name) : name;
}

bool has_bf16() { return (hwy::SupportedTargets() & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) != 0; }

}  // namespace onnxrun::kernels
