// A fact about 8-bit products that plans need before an instruction set is chosen.
#pragma once

#include <cstdint>

namespace onnxrun::kernels {

// The terms of a sum that a tile takes at a time.
#ifdef __aarch64__
inline constexpr int64_t kByteStep = 8;
#else
inline constexpr int64_t kByteStep = 4;
#endif

}  // namespace onnxrun::kernels
