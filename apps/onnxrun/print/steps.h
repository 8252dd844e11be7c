// How a step of a plan is shown.
#pragma once

#include "print/json.h"
#include "runtime/runner.h"

namespace onnxrun::cli {

// "conv1, bn1 and 3 more"
std::string describe_nodes(const StepInfo& step);

// "float32[1, 64], int64[1]"
std::string describe_outputs(const StepInfo& step);

// {"op", "kernel", "nodes", "outputs", "flops"}
Json step_json(const StepInfo& step);

}  // namespace onnxrun::cli
