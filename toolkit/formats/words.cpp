#include "toolkit/formats/words.h"

#include <algorithm>
#include <cctype>

#include "core/error.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(a[i] & 0xFF) == std::tolower(b[j] & 0xFF);
  };
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i - 1, j - 1) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i - 1, j - 2) && same(i - 2, j - 1)) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Removes the digits at the front of `text`, and gives them without leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view number = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(number.size());
  while (number.starts_with('0')) number.remove_prefix(1);
  return number;
}

}  // namespace

Strings split(std::string_view text, char separator) {
  Strings parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

bool contains(const Strings& list, std::string_view word) {
  return std::ranges::find(list, word) != list.end();
}

std::string one_line(std::string_view message) {
  Strings lines = split(message, '\n');
  for (std::string& line : lines) line = printable(trimmed(line));
  return join(lines, " ");
}

std::string counted(size_t count, std::string_view noun) {
  return format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view word, const Strings& known) {
  constexpr size_t kLongestWord = 200;
  if (word.size() > kLongestWord) return {};
  const std::string* best = nullptr;
  size_t least = std::min<size_t>(word.size() / 3, 3) + 1;
  for (const std::string& candidate : known) {
    if (candidate.size() > word.size() + kLongestWord) continue;
    const bool abbreviated = word.size() >= 4 && candidate.starts_with(word);
    const size_t distance = abbreviated ? 1 : edit_distance(word, candidate);
    if (distance >= least) continue;
    least = distance;
    best = &candidate;
  }
  return best != nullptr ? format("; did you mean {}?", *best) : "";
}

bool natural_less(std::string_view a, std::string_view b) {
  const bool plainly_less = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a.front()) && is_digit(b.front())) {
      const std::string_view x = take_number(a);
      const std::string_view y = take_number(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (a.front() != b.front()) {
      return a.substr(0, 1) < b.substr(0, 1);
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? plainly_less : a.empty();
}

}  // namespace onnxrun::toolkit
