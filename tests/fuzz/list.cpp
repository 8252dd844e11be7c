#include "fuzz/fuzzer.h"
#include "toolkit/formats/lists.h"

using namespace onnxrun::toolkit;

// Lines must not depend on the pieces in which the text arrives.
void onnxrun::fuzz(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  const bool nul_separated = text.ends_with('\0');
  const std::vector<std::string> lines = read_lines(text, nul_separated);

  LineSplitter splitter(nul_separated);
  std::vector<std::string> piecemeal;
  for (size_t at = 0; at < text.size() + 3; at += 3) {
    for (std::string& line : splitter.feed(text.substr(std::min(at, text.size()), 3)))
      piecemeal.push_back(std::move(line));
  }
  promise(piecemeal == lines);

  for (const std::string& line : lines) {
    for (const auto& [name, value] : parse_request(line).inputs) {
      if (looks_like_literal(value)) parse_literal(value);
    }
    if (looks_like_literal(line)) parse_literal(line);
  }
}
