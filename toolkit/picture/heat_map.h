// A map of values as colours, from black through purple and orange to pale yellow.
#pragma once

#include "toolkit/formats/output_file.h"
#include "toolkit/picture/picture.h"

namespace onnxrun {

// With an RGB `backdrop`, the map is enlarged to cover that, and is the more opaque the hotter it is.
void write_heat_map(OutputFile& file, std::span<const float> values, Size size, const Picture* backdrop);

}  // namespace onnxrun
