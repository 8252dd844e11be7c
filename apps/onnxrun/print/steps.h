// How a step of a plan is shown.
#pragma once

#include "onnxrun.h"
#include "vocabulary.h"

namespace onnxrun::cli {

// "conv1, bn1 and 3 more"
std::string describe_nodes(const StepReport& step);

// "float32[1, 64], int64[1]"
std::string describe_outputs(const StepReport& step);

}  // namespace onnxrun::cli
