// Counts the memory of Blocks, so that the size of something opaque can be learnt by making it.
#pragma once

#include <cstdint>

namespace onnxrun {

// Bytes that the calling thread has allocated, less those that it has freed.
int64_t net_block_bytes();

}  // namespace onnxrun
