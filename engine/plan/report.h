// What a plan tells of itself, and of each step as it runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/attributes.h"

namespace onnxrun {

struct StepInfo {
  std::string op;
  std::string kernel;
  Strings nodes;  // the model's nodes that it stands for
  std::vector<TensorType> outputs;
  double flops = 0;
};

struct PlanInfo {
  std::vector<StepInfo> steps;
  size_t arena_bytes = 0;
  size_t live_peak_bytes = 0;  // the most that is alive at once: no arena for these steps can be smaller
  size_t memory_bytes = 0;     // what is held against the memory limit: arena, inputs, outputs and weights
  size_t deferred_nodes = 0;   // those that cannot be planned until a shape has been computed
};

// A value that a step has just computed, valid during the call that reports it. `name` and `layout` are as in
// Value.
struct StepResult {
  std::string name;
  Ints layout;
  Tensor tensor;
};

// Called after each step, with its start and end on the clock of `now()`. The steps inside a Loop are not
// reported.
using StepObserver = std::function<void(const StepInfo& step, double start, double end,
                                        const std::vector<StepResult>& results)>;

}  // namespace onnxrun
