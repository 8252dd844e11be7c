#pragma once

#include <optional>
#include <string>

namespace onnxrun::kernels::onednn {

// "3.13.4", or nothing in a build without oneDNN.
std::optional<std::string> version();

}  // namespace onnxrun::kernels::onednn
