// Raising the one exception type, and saying where it happened.
#pragma once

#include <fmt/base.h>

#include <new>
#include <string>
#include <string_view>

#include "onnxrun_types.h"

namespace onnxrun {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, without the cost of its header. An object, so that a call never finds std::format beside it.
inline constexpr auto format = []<class... Args>(fmt::format_string<Args...> pattern, Args&&... args) {
  return format_arguments(pattern.str, fmt::make_format_args(args...));
};

// A base for the fmt::formatter of a type that `describe` turns into text.
template <class T, auto describe>
struct FormatterOf : fmt::formatter<fmt::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return formatter::format(describe(value), context);
  }
};

[[noreturn]] void throw_error(Fault fault, fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<Args...> pattern, Args&&... args) {
  throw_error(fault, pattern.str, fmt::make_format_args(args...));
}

// The message says what is wrong. Whoever shows it adds the cure, in the words of its own interface.
template <class... Args>
[[noreturn]] void fail(Fault fault, Cure cure, fmt::format_string<Args...> pattern, Args&&... args) {
  throw Error(fault, format_arguments(pattern.str, fmt::make_format_args(args...)), std::move(cure));
}

// Blames the model.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, Args&&... args) {
  throw_error(Fault::Model, pattern.str, fmt::make_format_args(args...));
}

// Blames the model unless `condition` holds. The arguments are evaluated either way.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> pattern, Args&&... args) {
  if (!condition) [[unlikely]] {
    throw_error(Fault::Model, pattern.str, fmt::make_format_args(args...));
  }
}

// Runs `work`, putting "`place()`: " before the message of any failure.
template <class Place, class Work>
decltype(auto) with_context(const Place& place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.fault(), error.cure(), "{}: {}", place(), error.what());
  } catch (const std::bad_alloc&) {
    fail(Fault::Run, "{}: out of memory", place());
  } catch (const std::length_error&) {
    fail(Fault::Run, "{}: out of memory", place());
  }
}

}  // namespace onnxrun
