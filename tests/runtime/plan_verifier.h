// Proves that a plan never writes over a value that is still needed. It shares no code with the planner.
#pragma once

#include <span>
#include <string>

#include "plan/placement.h"

namespace onnxrun::testing {

// Describes the first fault, or is empty.
std::string find_placement_fault(const Graph& graph, std::span<const Lowering> steps,
                                 const Placement& placement);

}  // namespace onnxrun::testing
