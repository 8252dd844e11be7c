#include "toolkit/measure/labels.h"

#include <algorithm>

#include "core/log.h"
#include "core/system/mapped_file.h"
#include "toolkit/formats/lists.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

// Blank lines at the end stand for nothing, and nor do those of a file that has one after every name.
size_t find_blank_line(std::string_view text, size_t names) {
  Strings lines = split(text, text.find('\n') != text.npos ? '\n' : '\r');
  const auto is_blank = [](const std::string& line) { return trimmed(line).empty(); };
  while (!lines.empty() && is_blank(lines.back())) lines.pop_back();
  bool is_double_spaced = names > 2;
  for (size_t i = 0; i < lines.size(); ++i) is_double_spaced &= is_blank(lines[i]) == (i % 2 == 1);
  const auto blank = std::ranges::find_if(lines, is_blank);
  return is_double_spaced || blank == lines.end() ? 0 : blank - lines.begin() + 1;
}

Labels parse_labels(const std::string& path, const std::string& text) {
  Labels labels{path, read_lines(text)};
  if (labels.names.empty()) fail(Fault::Input, "holds no labels");
  for (std::string& name : labels.names) {
    if (name.size() > kLongestLine)
      fail(Fault::Input, "has a line of more than {}", format_bytes(kLongestLine));
    name = std::string(trimmed(name));
  }
  if (!is_utf8(text))
    log(Severity::Warning, format("{} is not in UTF-8, so some of its letters are lost", path));
  labels.blank_line = find_blank_line(text, labels.names.size());
  return labels;
}

}  // namespace

Labels read_labels(const std::string& path) {
  return with_context(
      [&] { return path; },
      [&] { return parse_labels(path, decode_text(as_text(map_file(path, Fault::Input)->bytes()))); });
}

// "names" is a Python dictionary: {0: 'person', 1: 'bicycle'}.
Labels labels_in(const ModelInfo& model) {
  Labels labels{"the model's metadata"};
  const auto entry = std::ranges::find(model.metadata, "names", &std::pair<std::string, std::string>::first);
  std::string_view rest = entry == model.metadata.end() ? std::string_view() : entry->second;
  for (std::string start = "{0: "; rest.starts_with(start) && rest.size() > start.size();
       start = format(", {}: ", labels.names.size())) {
    rest.remove_prefix(start.size());
    const size_t end = rest.find(rest.front(), 1);
    if (end == std::string_view::npos) break;
    labels.names.emplace_back(rest.substr(1, end - 1));
    rest.remove_prefix(end + 1);
  }
  return rest == "}" ? labels : Labels();
}

}  // namespace onnxrun::toolkit
