#include "toolkit/formats/text.h"

#include <array>
#include <bit>
#include <cstdint>

#include "core/error.h"

namespace onnxrun {
namespace {

// The first character that needs each number of continuation bytes.
constexpr std::array<char32_t, 4> kFirstOfLength = {0, 0x80, 0x800, 0x10000};

bool is_character(char32_t code) { return code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF); }

}  // namespace

char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const size_t following = std::countl_one(lead) - 1;
  if (following == 0 || following > 3 || following > text.size()) return kReplacementCharacter;
  char32_t code = lead & (0x3F >> following);
  for (size_t i = 0; i < following; ++i) {
    if ((text[i] & 0xC0) != 0x80) return kReplacementCharacter;
    code = code << 6 | (text[i] & 0x3F);
  }
  if (code < kFirstOfLength[following] || !is_character(code)) return kReplacementCharacter;
  text.remove_prefix(following);
  return code;
}

void append_character(std::string& text, char32_t character) {
  if (!is_character(character)) character = kReplacementCharacter;
  int following = 3;
  while (character < kFirstOfLength[following]) --following;
  const unsigned marker = following == 0 ? 0 : 0xFF80 >> following;
  text += static_cast<char>(marker | character >> 6 * following);
  while (following-- > 0) text += static_cast<char>(0x80 | (character >> 6 * following & 0x3F));
}

bool is_control(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
         (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const uint32_t character = take_character(text);
    if (!is_control(character)) {
      append_character(result, character);
    } else {
      result += character < 0x100 ? format("\\x{:02x}", character) : format("\\u{:04x}", character);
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

}  // namespace onnxrun
