// Runs chains of local steps a few frames or rows at a time, so that their large intermediates never exist
// whole.
#pragma once

#include "ops/host.h"

namespace onnxrun {

bool is_worth_bands(const Value& value, size_t band_bytes);

// Replaces each chain of divisible nodes whose values are much larger than `band_bytes` by copies of its
// nodes that work on pieces of about that size, in the order in which they should run. No row is computed
// twice.
void run_in_bands(Graph& graph, Host& host, size_t band_bytes);

}  // namespace onnxrun
