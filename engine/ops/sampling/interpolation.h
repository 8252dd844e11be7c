// What Resize and GridSample share.
#pragma once

#include "ops/op.h"

namespace onnxrun {

// Expands a node whose input 0 holds integers or booleans into the same node on float64. Results are rounded
// to the nearest value of the type if `round`, and else toward zero.
void interpolate_in_float64(OpContext& op, bool round);

}  // namespace onnxrun
