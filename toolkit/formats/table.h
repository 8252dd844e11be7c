// CSV and TSV files as people and spreadsheets save them: finds the separator, the header and the rows.
#pragma once

#include <optional>

#include "core/system/mapped_file.h"
#include "toolkit/formats/numerals.h"
#include "toolkit/formats/records.h"
#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

// What the file leaves in doubt.
struct TableOptions {
  std::optional<Decimal> decimal;
  std::optional<bool> header;
  Strings columns;  // those that go together to one input, by name or by number from 1
};

// Whether a column's name is this one, but for letter case and punctuation.
bool is_alike(std::string_view column, std::string_view name);

class Table {
 public:
  // A line that holds some of `names` is the header.
  Table(Bytes file, const TableOptions& options, const Strings& names, size_t memory_limit);

  const Strings& header() const { return header_; }  // empty, or a name for each column
  char separator() const { return separator_; }
  size_t width() const { return width_; }
  size_t height() const { return rows_.size(); }
  size_t line_of(size_t row) const { return records_->line_of(rows_[row]); }

  std::string_view cell(size_t row, size_t column) const {
    const Records::Cells cells = (*records_)[rows_[row]];
    return column < cells.size() ? cells[column] : std::string_view();
  }

 private:
  std::string text_;
  char separator_ = ',';
  std::optional<Records> records_;
  Strings header_;
  size_t width_ = 0;
  std::vector<size_t> rows_;  // among the records
};

}  // namespace onnxrun::toolkit
