#include "kernels/simd/backend.h"

#include <hwy/targets.h>
#include <oneapi/dnnl/dnnl.h>

#include "core/error.h"

namespace onnxrun::kernels {

std::string describe_backend() {
  const dnnl_version_t& version = *dnnl_version();
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  const int64_t best = usable & -usable;
  return format("oneDNN {}.{}.{}, {}", version.major, version.minor, version.patch,
                best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best));
}

bool has_bf16() { return (hwy::SupportedTargets() & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) != 0; }

}  // namespace onnxrun::kernels
