// Unrolls one chain of divisible nodes into bands.
#pragma once

#include <span>

#include "ops/kernel.h"

namespace onnxrun {

struct ChainLink {
  Node node;
  Divider divider;
  bool is_needed_whole = false;  // something outside the chain reads its output
};

// Appends nodes to `graph` that compute the chain's needed outputs piece by piece along `axis`. Returns
// false, having appended none, if some node cannot be divided as that requires.
bool stream_chain(Graph& graph, std::span<const ChainLink> chain, int64_t axis, size_t band_bytes);

}  // namespace onnxrun
