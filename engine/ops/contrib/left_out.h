// The operators that ONNX Runtime has for CPUs and we do not.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace onnxrun {

struct LeftOut {
  std::string_view domain;
  std::vector<std::string_view> names;  // none for the whole domain
  std::string_view reason;              // and the cure, if there is one
};

std::span<const LeftOut> left_out_operators();

// The entry for an operator such as "com.microsoft.BeamSearch", or null.
const LeftOut* find_left_out(std::string_view op);

}  // namespace onnxrun
