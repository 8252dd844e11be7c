#include "arguments/flags.h"

#include <cctype>
#include <charconv>
#include <cmath>

#include "core/limits.h"
#include "print/console.h"

namespace onnxrun::cli {
namespace {

template <class T>
bool read_whole(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

Setter store_non_negative(double& target) {
  return [&target](const std::string& text) {
    target = parse_number(text);
    if (target < 0) fail(Fault::Usage, "{} is negative", text);
  };
}

// "512M", "1.5GiB": the units are powers of 1024.
size_t parse_size(const std::string& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = text.substr(digits);
  for (char& letter : unit) letter = std::toupper(letter & 0xFF);
  const size_t prefix = unit.empty() ? std::string::npos : std::string_view("KMGT").find(unit.front());
  const bool known_unit =
      prefix == std::string::npos ? contains({"", "B"}, unit) : contains({"", "B", "IB"}, unit.substr(1));
  double amount = 0;
  if (known_unit && read_whole(text.substr(0, digits), amount)) {
    const double bytes = std::ldexp(amount, 10 * static_cast<int>(prefix + 1));
    if (bytes >= 1 && bytes < 0x1p63) return static_cast<size_t>(bytes);
  }
  fail(Fault::Usage, "\"{}\" is not a size such as 512M or 2G", text);
}

}  // namespace

int64_t parse_integer(const std::string& text, int64_t least, int64_t most) {
  int64_t value = 0;
  if (read_whole(text, value) && value >= least && value <= most) return value;
  fail(Fault::Usage, "\"{}\" is not a whole number {}", text,
       most == INT64_MAX ? format("of at least {}", least) : format("from {} to {}", least, most));
}

double parse_number(const std::string& text) {
  double value = 0;
  if (!read_whole(text, value) || !std::isfinite(value)) fail(Fault::Usage, "\"{}\" is not a number", text);
  return value;
}

size_t parse_choice(const std::string& text, const Strings& choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i] == text) return i;
  }
  fail(Fault::Usage, "\"{}\" is not one of {}{}", text, join(choices, ", "), suggestion(text, choices));
}

std::pair<std::string, std::string> parse_assignment(const std::string& text, const std::string& form) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) fail(Fault::Usage, "\"{}\" is not {}", text, form);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Setter turn_on(bool& target) {
  return [&target](const std::string&) { target = true; };
}

Setter store(std::string& target) {
  return [&target](const std::string& text) {
    if (text.empty()) fail(Fault::Usage, "the value is empty");
    target = text;
  };
}

Setter store(Strings& target) {
  return [&target](const std::string& text) { store(target.emplace_back())(text); };
}

Setter store(int64_t& target, int64_t least, int64_t most) {
  return [&target, least, most](const std::string& text) { target = parse_integer(text, least, most); };
}

Flag model_operand(std::string& path) { return {"MODEL", "", "An ONNX model, binary or text", store(path)}; }

Flag json_flag(bool& json) { return {"--json", "", "Print JSON and nothing else", turn_on(json)}; }

FlagGroup tolerance_flags(Tolerance& tolerance) {
  return {"Comparing",
          {{"--rtol", "X", "Relative tolerance (default 1e-3)", store_non_negative(tolerance.rtol)},
           {"--atol", "X", "Absolute tolerance (default 1e-5)", store_non_negative(tolerance.atol)}}};
}

FlagGroup engine_flags(Options& options) {
  return {
      "Engine",
      {{"--threads", "N", "Default: the cores that this process may use",
        [&](const std::string& text) { options.threads = parse_integer(text, 1, limits::kThreads); }},
       {"--optimize", "off|direct|full", "As written; rewritten and fused; with Winograd too (default)",
        choose(options.optimize, {"off", "direct", "full"})},
       {"--precision", "f32|bf16", "Default: f32", choose(options.precision, {"f32", "bf16"})},
       {"--memory-limit", "SIZE", "Such as 2G. Default: what the machine or cgroup has",
        [&](const std::string& text) { options.memory_limit = parse_size(text); }},
       {"--timeout", "SECONDS", "Stop a run that takes longer", store_non_negative(options.timeout)},
       {"--allow-external-paths", "", "Let the model's external data lie outside its folder",
        turn_on(options.allow_external_paths)},
       {"-v,--verbose", "", "Log more", [](const std::string&) { set_verbosity(Verbosity::Verbose); }},
       {"-q,--quiet", "", "Log errors only", [](const std::string&) { set_verbosity(Verbosity::Quiet); }}}};
}

}  // namespace onnxrun::cli
