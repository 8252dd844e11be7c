#include "toolkit/formats/numerals.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

std::optional<double> read_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

// Moves the whole part to `plain`, without what separates its thousands.
void take_whole_part(std::string_view& text, Decimal mark, std::string& plain) {
  const size_t first = leading_digits(text);
  const bool may_be_grouped = first >= 1 && first <= 3 && text.front() != '0';
  plain += text.substr(0, first);
  text.remove_prefix(first);
  for (std::string_view rest = text; may_be_grouped; text = rest) {
    const bool is_separated = take(rest, mark == Decimal::Point ? "," : ".") || take(rest, " ") ||
                              take(rest, "'") || take(rest, "\u2019") || take(rest, "\u00A0") ||
                              take(rest, "\u202F");
    if (!is_separated || leading_digits(rest) != 3) return;
    plain += rest.substr(0, 3);
    rest.remove_prefix(3);
  }
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"na", "n/a", "#n/a", "<na>", "nan", "null", "none"});
  if (cell.empty() || cell.size() > 4 || leading_digits(cell) != 0) return cell.empty();
  return std::ranges::count(kWords, lower_case(cell)) != 0;
}

std::optional<double> read_numeral(std::string_view cell, Decimal mark) {
  if (mark == Decimal::Point) {
    if (const std::optional<double> value = read_plain(cell)) return value;
  }
  if (const std::string word = lower_case(cell.substr(0, 6)); word == "true" || word == "false")
    return word == "true" ? 1 : 0;
  std::string plain;
  if (!take(cell, "+") && (take(cell, "-") || take(cell, "\u2212"))) plain = "-";
  take_whole_part(cell, mark, plain);
  if (take(cell, mark == Decimal::Point ? "." : ",")) plain += '.';
  if (cell.find_first_of(".,") != std::string_view::npos || cell.starts_with('-')) return std::nullopt;
  return read_plain(plain.append(cell));
}

}  // namespace onnxrun::toolkit
