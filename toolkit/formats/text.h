// Text that comes from files and may hold anything.
#pragma once

#include <string>
#include <string_view>

namespace onnxrun {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// Removes the first character from `text`, which is not empty. A byte that is not UTF-8 gives the
// replacement.
char32_t take_character(std::string_view& text);
void append_character(std::string& text, char32_t character);

// Control codes, and the marks that change the direction of what follows.
bool is_control(char32_t character);

// Safe to show on a terminal: each control code becomes a visible escape such as \x1b.
std::string printable(std::string_view text);

// Without white space at either end.
std::string_view trimmed(std::string_view text);

}  // namespace onnxrun
