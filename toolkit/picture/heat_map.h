// A map of values as colours, from black through purple and orange to pale yellow.
#pragma once

#include "toolkit/picture/picture.h"

namespace onnxrun::toolkit {

// How many pixels the map spans. A network pads its input at the right and bottom to a multiple of its
// stride, so a map whose cells, at a power of two, just overhang the picture lies that way. Any other is
// stretched to fit.
Size span_of(Size map, Size picture);

// With an 8-bit RGB `backdrop`, the map is enlarged to cover that, and is the more opaque the hotter it is.
Picture heat_map(std::span<const float> values, Size size, const Picture* backdrop);

}  // namespace onnxrun::toolkit
