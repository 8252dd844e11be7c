// A map of values as colours, from black through purple and orange to pale yellow.
#pragma once

#include "toolkit/picture/picture.h"

namespace onnxrun::toolkit {

// With an 8-bit RGB `backdrop`, the map is enlarged to cover that, and is the more opaque the hotter it is.
Picture heat_map(std::span<const float> values, Size size, const Picture* backdrop);

}  // namespace onnxrun::toolkit
