// Pooling of channels-last bytes in up to three dimensions, on all threads.
#pragma once

#include "kernels/elementwise/quantize.h"
#include "kernels/pool/pool.h"

namespace onnxrun::kernels {

// No window may have more taps than this, or its sum could pass 32 bits.
inline constexpr int64_t kMostAveragedBytes = INT32_MAX / 255;

// The geometry has the rank 3. A maximum keeps its quantisation, and so takes no notice of `to`.
void pool_bytes(const Pool& pool, const uint8_t* input, const Quantization& from, uint8_t* output,
                const Quantization& to);

}  // namespace onnxrun::kernels
