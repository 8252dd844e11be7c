// What the expansions of quantised operators share.
#pragma once

#include "ops/expansion.h"

namespace onnxrun {

// The node's attributes, for the node of an expansion that reads them in its place.
Attributes passed_on_attributes(OpContext& op);

// Turns 32-bit sums, each of which stands for `unit` (float32), into the type of `zero_point`.
ValueId requantize(Expansion& e, ValueId sums, ValueId unit, ValueId scale, ValueId zero_point);

}  // namespace onnxrun
