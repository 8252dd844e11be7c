#include "toolkit/formats/table.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "core/log.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

constexpr size_t kMostTitleLines = 50;

struct Width {
  size_t cells = 0;
  size_t records = 0;
};

// Titles and notes are few, and narrower than the table.
Width commonest_width(const Records& records, size_t least = 1) {
  std::map<size_t, size_t> counts;
  for (size_t i = 0; i < records.size(); ++i) ++counts[records[i].size()];
  Width commonest;
  for (const auto& [cells, count] : counts) {
    if (cells >= least && count >= commonest.records) commonest = {cells, count};
  }
  return commonest;
}

// The one that cuts the most lines alike. The comma comes last, as numbers and prose hold commas too.
char find_separator(std::string_view text, const TableOptions& options) {
  constexpr size_t kCellsSampled = 1 << 20;
  constexpr size_t kBytesSampled = 1 << 16;
  const std::string_view sample = text.substr(0, text.find('\n', kBytesSampled));
  const bool may_be_comma = options.decimal != Decimal::Comma || sample.find('"') != std::string_view::npos;
  char best = may_be_comma ? ',' : ';';
  size_t most = 0;
  for (const char separator : std::string_view(may_be_comma ? "\t;|," : "\t;|")) {
    const Records records(sample, separator, kCellsSampled);
    const size_t alike = commonest_width(records, 2).records;
    const bool is_usual = 4 * alike >= records.size() && (alike > 1 || records.size() <= 2);
    if (!is_usual || 3 * alike <= 4 * most) continue;
    best = separator;
    most = alike;
  }
  return best;
}

size_t end_of_filled(Records::Cells cells) {
  while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
  return cells.size();
}

struct Contents {
  explicit Contents(Records::Cells cells) {
    for (const std::string_view cell : cells) {
      if (is_missing(cell)) continue;
      ++(read_numeral(cell, Decimal::Point) || read_numeral(cell, Decimal::Comma) ? numbers : texts);
    }
  }

  bool is_text() const { return texts != 0 && numbers == 0; }

  size_t numbers = 0;
  size_t texts = 0;
};

// Tells the titles and the header from the rows.
class Outline {
 public:
  explicit Outline(const Records& records) : records_(records), width_(commonest_width(records).cells) {
    for (size_t i = 0; i < records.size(); ++i) {
      if (records[i].size() == width_) filled_ = std::max(filled_, end_of_filled(records[i]));
    }
  }

  size_t width() const { return width_; }

  // Empty cells at the end of a line do not count.
  bool fits(size_t index) const {
    return records_[index].size() >= filled_ && end_of_filled(records_[index]) <= width_;
  }

  std::optional<size_t> line_with(const Strings& names) const {
    std::optional<size_t> best;
    ptrdiff_t most = 0;
    for (size_t i = 0; i < std::min(records_.size(), kMostTitleLines); ++i) {
      const ptrdiff_t matches = std::ranges::count_if(names, [&](const std::string& name) {
        return std::ranges::any_of(records_[i], [&](std::string_view cell) { return is_alike(cell, name); });
      });
      if (matches <= most || !fits(i) || is_sparse(i)) continue;
      best = i;
      most = matches;
    }
    return best;
  }

  size_t end_of_titles() const {
    size_t index = 0;
    while (index + 1 < std::min(records_.size(), kMostTitleLines) && is_title(index)) ++index;
    return index;
  }

  bool is_header(size_t index) const {
    if (index + 1 == records_.size()) return Contents(records_[index]).is_text();
    if (Contents(records_[index]).is_text()) {
      for (size_t row = index + 1; row < records_.size(); ++row) {
        if (Contents(records_[row]).numbers != 0) return true;
      }
      doubt(index);
    }
    // pandas numbers the columns that have no names, and the rows.
    if (records_[index].front().empty() && records_[index + 1].front() == "0")
      return counts_from_zero(records_[index].subspan(1));
    const auto has_fraction = [](std::string_view cell) { return cell.find_first_of(".,") != cell.npos; };
    if (counts_from_zero(records_[index]) && std::ranges::all_of(records_[index + 1], has_fraction))
      doubt(index);
    return false;
  }

 private:
  static bool counts_from_zero(Records::Cells cells) {
    size_t next = 0;
    return !cells.empty() &&
           std::ranges::all_of(cells, [&](std::string_view cell) { return cell == std::to_string(next++); });
  }

  [[noreturn]] void doubt(size_t index) const {
    fail(Fault::Input, Cure{"header"}, "line {} may be a header or a row", records_.line_of(index));
  }

  // A spreadsheet pads a title to the width of the table.
  bool is_sparse(size_t index) const {
    const Records::Cells cells = records_[index];
    const size_t filled = cells.size() - std::ranges::count(cells, "");
    return 2 * filled <= filled_ && !(filled_ == 2 && cells.front().empty());
  }

  bool is_title(size_t index) const {
    if (Contents(records_[index]).texts == 0) return false;
    if (!fits(index) || is_sparse(index)) return true;
    if (index + 2 >= records_.size() || !Contents(records_[index + 1]).is_text()) return false;
    return Contents(records_[index + 2]).texts == 0;
  }

  const Records& records_;
  size_t width_;
  size_t filled_ = 0;  // the columns up to the last that holds anything
};

// A last row that is called a total, and holds the sum of a column.
bool ends_in_total(const Table& table) {
  const size_t last = table.height() - 1;
  bool is_called_so = false;
  for (size_t column = 0; column < table.width(); ++column)
    is_called_so |=
        contains({"total", "totals", "total:", "sum", "grand total"}, lower_case(table.cell(last, column)));
  for (size_t column = 0; is_called_so && last > 1 && column < table.width(); ++column) {
    for (const Decimal mark : {Decimal::Point, Decimal::Comma}) {
      double sum = 0;
      for (size_t row = 0; row < last; ++row) sum += read_numeral(table.cell(row, column), mark).value_or(0);
      const double total = read_numeral(table.cell(last, column), mark).value_or(0);
      if (std::abs(sum - total) < 1e-4 * std::abs(total)) return true;
    }
  }
  return false;
}

// "weight", "1,5", "2,25" is one column with decimal commas, or two under a title.
void refuse_split_decimals(const Table& table) {
  for (size_t row = 0; row < table.height(); ++row) {
    const std::string_view fraction = table.cell(row, 1);
    if (table.cell(row, 0).find('.') != fraction.npos ||
        fraction.find_first_not_of("0123456789") != fraction.npos)
      return;
  }
  fail(Fault::Input, Cure{"decimal"}, "line {}: \"{:.40},{:.40}\" may be one number or two", table.line_of(0),
       table.cell(0, 0), table.cell(0, 1));
}

}  // namespace

bool is_alike(std::string_view column, std::string_view name) {
  const auto plain = [](char letter) {
    return (letter & 0x80) != 0 || std::isalnum(letter) != 0 ? std::tolower(letter & 0xFF) : '_';
  };
  return std::ranges::equal(column, name, {}, plain, plain);
}

Table::Table(Bytes file, const TableOptions& options, const Strings& names, size_t memory_limit) {
  constexpr size_t kBytesForACell = 64;
  if (file.size() > memory_limit / 4) fail(Fault::Run, Cure{"memory_limit"}, "is too large a table");
  text_ = decode_text(as_text(file));
  if (text_.find('\0') != std::string::npos)
    fail(Fault::Input, "is not text; save the table as CSV in UTF-8");
  const bool is_declared =
      text_.starts_with("sep=") && text_.find_first_of("\r\n") == 5;  // as Excel reads it
  const char separator = is_declared ? text_[4] : find_separator(text_, options);
  const Records& records = records_.emplace(std::string_view(text_).substr(is_declared ? 5 : 0), separator,
                                            memory_limit / kBytesForACell);
  if (!records.is_whole()) fail(Fault::Run, Cure{"memory_limit"}, "is too large a table");
  if (records.line_of_open_quote() != 0)
    fail(Fault::Input, "line {}: a quotation mark is never closed", records.line_of_open_quote());
  if (records.size() == 0) fail(Fault::Input, "holds no rows");

  const Outline outline(records);
  width_ = outline.width();
  const std::optional<size_t> named = options.header == false ? std::nullopt : outline.line_with(names);
  const size_t first = named ? *named : outline.end_of_titles();
  if (named || (options.header ? *options.header : outline.is_header(first))) {
    header_.assign(records[first].begin(), records[first].end());
    header_.resize(width_);
  }
  for (size_t i = first; i < records.size(); ++i) {
    if (!outline.fits(i)) {
      fail(Fault::Input, "line {} has {}, but the others have {}", records.line_of(i),
           counted(records[i].size(), "cell"), width_);
    }
    // Files that were joined repeat their header.
    if (header_.empty() || !std::ranges::equal(records[i], records[first])) rows_.push_back(i);
  }
  if (rows_.empty()) fail(Fault::Input, "holds a header, but no rows");
  if (ends_in_total(*this)) {
    log(Severity::Notice, format("line {} holds the table's totals, and is left out", line_of(height() - 1)));
    rows_.pop_back();
  }
  if (separator == ',' && width_ == 2 && first != 0 && header_.empty() && !options.decimal)
    refuse_split_decimals(*this);
}

}  // namespace onnxrun::toolkit
