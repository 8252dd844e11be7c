// How a check runs a model.
#pragma once

#include <functional>

#include "core/tensor.h"
#include "onnxrun.h"

namespace onnxrun::toolkit {

// Session::run on tensors. The caller supplies it, so that it can keep watch over each run.
using RunFunction =
    std::function<NamedTensors(const Session&, const NamedTensors& inputs, const RunOptions&)>;

}  // namespace onnxrun::toolkit
