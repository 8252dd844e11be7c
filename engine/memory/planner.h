// Lays buffers out in one arena, from their sizes and lifetimes alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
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
class ArenaPlanner {
 public:
  // If only the sizes have changed since the last call, the buffers keep their order from bottom to top,
  // which takes next to no time, unless that wastes memory.
  ArenaLayout plan(std::vector<Lifetime> buffers);

 private:
  using Order = std::vector<int32_t>;

  std::optional<ArenaLayout> restack(std::span<const Lifetime> buffers);

  std::vector<Lifetime> buffers_;
  Order upwards_;
  std::vector<Order> conflicts_;
};

// The most bytes that are alive at one step.
size_t live_peak(std::span<const Lifetime> buffers);

}  // namespace onnxrun
