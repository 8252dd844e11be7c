// Reading the values of flags, and the flags that several commands share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "arguments/command.h"
#include "onnxrun.h"
#include "toolkit/check/compare.h"
#include "vocabulary.h"

namespace onnxrun::cli {

// Each fails with Fault::Usage.
int64_t parse_integer(const std::string& text, int64_t least, int64_t most = INT64_MAX);
double parse_number(const std::string& text);  // a finite one
size_t parse_choice(const std::string& text, const Strings& choices);

Setter turn_on(bool& target);
Setter store(std::string& target);
Setter store(Strings& target);
Setter store(int64_t& target, int64_t least, int64_t most = INT64_MAX);

// `choices` are in the order of the enumeration.
template <class Enum>
Setter choose(Enum& target, const Strings& choices) {
  return [&target, choices](const std::string& text) {
    target = static_cast<Enum>(parse_choice(text, choices));
  };
}

template <class Enum>
Setter choose(std::optional<Enum>& target, const Strings& choices) {
  return [&target, choices](const std::string& text) { choose(target.emplace(), choices)(text); };
}

// Cuts "NAME=VALUE" at its last "=". `form` is for the message.
std::pair<std::string, std::string> parse_assignment(const std::string& text, const std::string& form);

Flag model_operand(std::string& path);
Flag json_flag(bool& json);
FlagGroup tolerance_flags(Tolerance& tolerance);
FlagGroup engine_flags(Options& options);

}  // namespace onnxrun::cli
