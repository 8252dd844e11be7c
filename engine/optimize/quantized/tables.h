// Elementwise nodes between one tensor of bytes and another, as a table of their 256 results.
#pragma once

#include "optimize/quantized/qdq.h"

namespace onnxrun {

struct Tabulated {
  ValueId source = kNoValue;
  kernels::ByteTable::Values values;
  Matched nodes;
};

// Nothing unless each element of the node's result, which is bytes, follows from the same element of one
// tensor of bytes. The nodes' own kernels compute the table, so it gives their very results.
std::optional<Tabulated> tabulate(const Editor& editor, Host& host, const Node& last);

}  // namespace onnxrun
