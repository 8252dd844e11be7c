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

// Highway reports this target only on AMD. Intel's CPUs would run the emulation in gemm_bf16.cpp.
bool has_bf16() { return (hwy::SupportedTargets() & HWY_AVX3_ZEN4) != 0; }

}  // namespace onnxrun::kernels
