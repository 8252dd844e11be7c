// Files of lines, such as labels and the items of a batch, and values written as JSON.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/tensor.h"

namespace onnxrun::toolkit {

inline constexpr size_t kLongestLine = 64 << 20;

// Cuts text that arrives in pieces into lines that are not blank. Lines end in LF, CRLF or CR, and byte-order
// marks are dropped. With `nul_separated` they end in NUL, and are taken exactly as they are. A line that is
// too long keeps one byte more than kLongestLine.
class LineSplitter {
 public:
  explicit LineSplitter(bool nul_separated = false) : nul_separated_(nul_separated) {}

  // Gives the lines that `piece` completes. An empty piece ends the text.
  std::vector<std::string> feed(std::string_view piece);

 private:
  void end_line(std::vector<std::string>& lines);

  bool nul_separated_;
  std::string line_;
};

std::vector<std::string> read_lines(std::string_view text, bool nul_separated = false);

// {"id": ANY, "inputs": {NAME: FILE}, "outputs": {NAME: FILE}}. An input may also be a literal.
struct ListRequest {
  using Files = std::vector<std::pair<std::string, std::string>>;

  std::string id;  // as JSON; empty if there is none
  Files inputs;
  Files outputs;
  std::string problem;  // why the line cannot be used, if so
};

ListRequest parse_request(std::string_view line);

// `1.5`, `true`, `nan`, `"text"` or nested lists such as `[[1, 2], [3, 4]]`. Numbers are int64 if all are
// whole, and otherwise float64.
bool looks_like_literal(std::string_view text);
Tensor parse_literal(std::string_view text);

}  // namespace onnxrun::toolkit
