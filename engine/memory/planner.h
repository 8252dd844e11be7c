// Lays buffers out in one arena, from their sizes and lifetimes alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace onnxrun {

struct Lifetime {
  size_t bytes = 0;
  int32_t first = 0;  // the first and last steps that use the buffer
  int32_t last = 0;
};

struct ArenaLayout {
  std::vector<size_t> offsets;  // multiples of kAlignment
  size_t arena_bytes = 0;
  size_t live_peak_bytes = 0;  // no layout can be smaller
};

// Buffers that are alive at the same step do not overlap.
ArenaLayout plan_arena(std::span<const Lifetime> buffers);

// The most bytes that are alive at one step.
size_t live_peak(std::span<const Lifetime> buffers);

}  // namespace onnxrun
