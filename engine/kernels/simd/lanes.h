// Facts about vector widths that plans need before an instruction set is chosen.
#pragma once

#include <cstdint>

namespace onnxrun::kernels {

// The most floats in a vector of lanes-inl.h. A buffer with this much slack can take whole vectors to its
// end.
inline constexpr int64_t kMostLanes = 16;

// From this many channels on, vectors run along a pixel rather than across pixels.
inline constexpr int64_t kSmallestVectorPixel = 8;

}  // namespace onnxrun::kernels
