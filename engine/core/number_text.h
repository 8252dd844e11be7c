// Numbers as the elements of string tensors, whatever the locale. T is int64_t, uint64_t, float or double.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>

#include "core/convert.h"

namespace onnxrun {

// The shortest text that reads back as the same number.
template <class T>
std::string print_number(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

// An integer may be written as a float, and is then truncated.
template <class T>
T parse_number(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::string digits(text.substr(std::min(text.find_first_not_of(kSpace), text.size())));
  digits.erase(digits.find_last_not_of(kSpace) + 1);
  const char* const end = digits.data() + digits.size();
  T value{};
  if constexpr (std::is_integral_v<T>) {
    const auto [stop, error] = std::from_chars(digits.data() + digits.starts_with('+'), end, value);
    if (error == std::errc() && stop == end) return value;
    const auto real = parse_number<double>(text);
    convert(&real, DataType::Float64, &value, kDataTypeOf<T>, 1);
  } else {
    // Unlike from_chars, these take a plus sign and give infinity or zero beyond the type's range.
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    char* stop = nullptr;
    value = std::is_same_v<T, float> ? strtof_l(digits.c_str(), &stop, plain)
                                     : strtod_l(digits.c_str(), &stop, plain);
    if (digits.empty() || stop != end) fail(Fault::Run, "the string \"{:.80}\" is not a number", text);
  }
  return value;
}

}  // namespace onnxrun
