// Small jobs on names and lists of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnxrun::toolkit {

using Strings = std::vector<std::string>;

Strings split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
bool contains(const Strings& list, std::string_view word);

// A message of several lines as one printable line.
std::string one_line(std::string_view message);

// "1 item", "2 items"
std::string counted(size_t count, std::string_view noun);

// "; did you mean --input?" if one of `known` is close to `word`, or else nothing.
std::string suggestion(std::string_view word, const Strings& known);

// Puts frame2 before frame10.
bool natural_less(std::string_view a, std::string_view b);

}  // namespace onnxrun::toolkit
