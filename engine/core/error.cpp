#include "core/error.h"

#include <fmt/format.h>

namespace onnxrun {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void throw_error(Fault fault, fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(fault, fmt::vformat(pattern, arguments));
}

}  // namespace onnxrun
