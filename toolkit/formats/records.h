// Cuts delimited text into records and cells, as RFC 4180 has it. conda-forge's only C++ parser for this is
// Arrow's, which is larger than the whole wheel may be.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxrun::toolkit {

// The cells point into the text, which must outlive them. Space around a cell is dropped, and so is a record
// whose cells are all empty.
class Records {
 public:
  using Cells = std::span<const std::string_view>;

  // Stops at `most_cells`, without the record that this cuts short.
  Records(std::string_view text, char separator, size_t most_cells);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;

  size_t size() const { return records_.size(); }
  Cells operator[](size_t index) const { return {&cells_[records_[index].first], records_[index].size}; }
  size_t line_of(size_t index) const { return records_[index].line; }

  bool is_whole() const { return rest_.empty(); }
  size_t line_of_open_quote() const { return open_quote_; }  // zero if all are closed

 private:
  struct Record {
    size_t line;
    size_t first;
    size_t size;
  };

  void read_record(size_t most_cells);
  std::string_view take_plain();
  std::string_view take_quoted();

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
  size_t open_quote_ = 0;
  std::vector<Record> records_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> rewritten_;  // cells that the text does not hold as they are
};

}  // namespace onnxrun::toolkit
