#include "core/error.h"

#include <fmt/format.h>

// FormatterOf calls this, which fmt's small header declares and only its large one defines.
template fmt::appender
fmt::detail::native_formatter<fmt::string_view, char, fmt::detail::type::string_type>::format(
    const fmt::string_view&, fmt::context&) const;

namespace onnxrun {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void throw_error(Fault fault, fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(fault, fmt::vformat(pattern, arguments));
}

}  // namespace onnxrun
