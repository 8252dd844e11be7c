// Decides where each value of a graph lives.
#pragma once

#include <span>
#include <vector>

#include "memory/planner.h"
#include "ops/kernel.h"

namespace onnxrun {

struct Address {
  enum class Space { None, Constant, Input, Result, Arena };

  Space space = Space::None;
  int32_t index = 0;  // the constant's id, or the number of the input or result block
  size_t offset = 0;

  bool operator==(const Address&) const = default;
};

// Outputs get blocks of their own, which outlive the run.
struct ResultBlock {
  size_t bytes = 0;
  std::optional<size_t> extended_input;  // the graph's input that it begins with, and may grow out of
};

struct Placement {
  std::vector<Address> values;
  std::vector<size_t> scratch_offsets;  // in the arena, for each step
  std::vector<ResultBlock> results;
  size_t arena_bytes = 0;
  size_t live_peak_bytes = 0;
};

// `steps` has the lowering of each node. Views take no memory, a result overwrites a dying input where its
// kernel allows, and the parts of a concatenation are computed in their places.
Placement place_values(const Graph& graph, std::span<const Lowering> steps, ArenaPlanner& planner);

}  // namespace onnxrun
