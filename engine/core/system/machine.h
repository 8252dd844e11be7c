// What this process may use of the machine.
#pragma once

#include <cstddef>

namespace onnxrun {

// By affinity and cgroup quota.
int available_cores();

// In bytes: the least of physical memory, the cgroup's limit and the address-space limit.
size_t available_memory();

// Data cache sizes of one core, in bytes.
size_t l1_cache_size();
size_t l2_cache_size();

size_t peak_resident_bytes();

}  // namespace onnxrun
