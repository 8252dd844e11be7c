#include "print/columns.h"

#include <algorithm>

namespace onnxrun::cli {
namespace {

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string table(const std::vector<Strings>& rows, std::string_view alignment, std::string_view indent) {
  constexpr size_t kWidestColumn = 60;  // one long name does not push all the other rows aside
  std::vector<size_t> widths(alignment.size());
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t width = width_of(printable(row[i]));
      if (width <= kWidestColumn) widths[i] = std::max(widths[i], width);
    }
  }
  std::string text;
  for (const Strings& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - std::min(widths[i], width_of(cell)), ' ');
      line += (alignment[i] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace onnxrun::cli
