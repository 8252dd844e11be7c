// Text that comes from files and may hold anything.
#pragma once

#include <string>
#include <string_view>

namespace onnxrun::toolkit {

// Whatever is not Unicode becomes the replacement character.
std::u32string characters_of(std::string_view text);
std::string utf8_of(std::u32string_view characters);

bool is_utf8(std::string_view text);

// UTF-8, or UTF-16 if its byte-order mark says so, as UTF-8 without the mark.
std::string decode_text(std::string_view bytes);

// Control codes, and the marks that change the direction of what follows.
bool is_control(char32_t character);

// Safe to show on a terminal: each control code becomes a visible escape such as \x1b or, `as_json`, \u001b.
std::string printable(std::string_view text, bool as_json = false);

// Without white space at either end.
std::string_view trimmed(std::string_view text);

// Of the ASCII letters.
std::string lower_case(std::string_view text);

}  // namespace onnxrun::toolkit
