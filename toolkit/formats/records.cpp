#include "toolkit/formats/records.h"

#include <algorithm>
#include <utility>

#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {

Records::Records(std::string_view text, char separator, size_t most_cells)
    : rest_(text), separator_(separator) {
  while (!rest_.empty() && cells_.size() < most_cells) read_record(most_cells);
}

void Records::read_record(size_t most_cells) {
  const std::string_view start = rest_;
  Record record{line_, cells_.size(), 0};
  bool is_blank = true;
  for (bool goes_on = true; goes_on; ++record.size) {
    if (cells_.size() == most_cells) {
      rest_ = start;
      return;
    }
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    is_blank &= cells_.emplace_back(rest_.starts_with('"') ? take_quoted() : take_plain()).empty();
    goes_on = rest_.starts_with(separator_);
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : rest_.empty() ? 0 : 1);
  }
  ++line_;
  // "" alone is how a table of one column writes an empty cell.
  if (is_blank && (record.size > 1 || !start.starts_with('"'))) return cells_.resize(record.first);
  records_.push_back(record);
}

std::string_view Records::take_plain() {
  const auto is_end = [&](char letter) { return letter == separator_ || letter == '\n' || letter == '\r'; };
  const std::string_view cell = rest_.substr(0, std::ranges::find_if(rest_, is_end) - rest_.begin());
  rest_.remove_prefix(cell.size());
  return trimmed(cell);
}

std::string_view Records::take_quoted() {
  size_t end = rest_.find('"', 1);
  while (end != std::string_view::npos && rest_.substr(end).starts_with("\"\""))
    end = rest_.find('"', end + 2);
  if (end == std::string_view::npos) {
    open_quote_ = line_;
    return std::exchange(rest_, {});
  }
  const std::string_view inside = rest_.substr(1, end - 1);
  line_ += std::ranges::count(inside, '\n');
  rest_.remove_prefix(end + 1);
  const std::string_view after = take_plain();
  if (after.empty() && inside.find('"') == std::string_view::npos) return inside;

  std::string& cell = rewritten_.emplace_back();
  for (size_t at = 0; at < inside.size(); at += inside[at] == '"' ? 2 : 1) cell += inside[at];
  return cell.append(after);
}

}  // namespace onnxrun::toolkit
