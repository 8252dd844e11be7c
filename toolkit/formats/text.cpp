#include "toolkit/formats/text.h"

#include <utf8.h>

#include <algorithm>
#include <cstdint>

#include "core/error.h"

namespace onnxrun::toolkit {

std::u32string characters_of(std::string_view text) { return utf8::utf8to32(utf8::replace_invalid(text)); }

std::string utf8_of(std::u32string_view characters) {
  std::string text;
  for (const char32_t code : characters) {
    const bool is_character = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
    utf8::append(is_character ? code : U'\uFFFD', text);
  }
  return text;
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text); }

std::string decode_text(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE"))
    return std::string(bytes.substr(utf8::starts_with_bom(bytes) ? 3 : 0));
  const size_t high = is_big_endian ? 0 : 1;
  std::u16string units;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2)
    units.push_back((bytes[at + high] & 0xFF) << 8 | (bytes[at + 1 - high] & 0xFF));
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    fail(Fault::Input, "is damaged UTF-16 text");
  }
}

bool is_control(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
         (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

std::string printable(std::string_view text, bool as_json) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return std::string(text);
  std::string result;
  for (const uint32_t code : characters_of(text)) {
    if (!is_control(code)) {
      utf8::append(code, result);
    } else {
      result += code < 0x100 && !as_json ? format("\\x{:02x}", code) : format("\\u{:04x}", code);
    }
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return lower;
}

}  // namespace onnxrun::toolkit
