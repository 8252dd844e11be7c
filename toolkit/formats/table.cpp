#include "toolkit/formats/table.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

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

// In lower case, with one space for each run of punctuation between its words.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const char letter : lower_case(name)) {
    const bool is_letter = (letter & 0x80) != 0 || std::isalnum(letter) != 0;
    if (is_letter || !plain.ends_with(' ')) plain += is_letter ? letter : ' ';
  }
  return std::string(trimmed(plain).empty() ? name : trimmed(plain));
}

bool is_number(std::string_view cell) {
  return !is_missing(cell) && (read_numeral(cell, Decimal::Point) || read_numeral(cell, Decimal::Comma));
}

bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }

// Whether most lines are numbers with spaces between them, as numpy.savetxt writes. But a space may also set
// thousands apart, and the lines of one column have no separator.
bool has_spaces_between(const Records& lines, const TableOptions& options) {
  size_t several = 0;
  size_t either = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i].front();
    if (line.find(' ') == line.npos || std::ranges::any_of(split(line, ' '), is_word)) continue;
    ++(is_number(line) ? either : several);
  }
  if (either == lines.size() && either != 0 && !options.decimal) {
    fail(Fault::Input, Cure{"one_number"}, "line {}: \"{:.40}\" may be one number or several",
         lines.line_of(0), lines[0].front());
  }
  return several != 0 && 2 * (several + either) >= lines.size();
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
  return most == 0 && has_spaces_between(Records(sample, best, kCellsSampled), options) ? ' ' : best;
}

size_t end_of_filled(Records::Cells cells) {
  while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
  return cells.size();
}

struct Contents {
  explicit Contents(Records::Cells cells)
      : numbers(std::ranges::count_if(cells, is_number)), texts(std::ranges::count_if(cells, is_word)) {}

  bool is_text() const { return texts != 0 && numbers == 0; }

  size_t numbers;
  size_t texts;
};

// Columns are often numbered from 0, as by pandas, or named by evenly spaced years or wavelengths.
bool is_series(Records::Cells cells) {
  constexpr double kLeastYearOrWavelength = 100;
  std::vector<double> numbers;
  for (const std::string_view cell : cells) {
    if (!is_number(cell)) continue;
    if (cell.find_first_not_of("0123456789") != cell.npos) return false;
    numbers.push_back(read_numeral(cell, Decimal::Point).value_or(0));
  }
  if (numbers.size() < 2) return false;
  const double step = numbers[1] - numbers[0];
  const auto is_uneven = [&](double one, double next) { return next - one != step; };
  return (numbers[0] == 0 ? step == 1 : numbers[0] >= kLeastYearOrWavelength && step > 0) &&
         std::ranges::adjacent_find(numbers, is_uneven) == numbers.end();
}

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

  // A row may hold one of the names by chance, as text. Such a line counts only where a header would stand,
  // or if the user says that there is one.
  std::optional<size_t> line_with(const Strings& names, bool has_header) const {
    std::set<std::string> wanted;
    for (const std::string& name : names) wanted.insert(plain_name(name));
    const size_t after_titles = end_of_titles();
    std::optional<size_t> best;
    size_t most = 0;
    for (size_t i = 0; i < std::min(records_.size(), kMostTitleLines); ++i) {
      if (!fits(i) || is_sparse(i)) continue;
      const Records::Cells cells = records_[i];
      size_t matches = 0;
      bool is_sure = false;
      std::set<std::string> unseen = wanted;
      for (size_t column = 0; column < cells.size(); ++column) {
        if (unseen.erase(plain_name(cells[column])) != 0)
          is_sure |= ++matches > 1 || has_numbers_below(i, column);
      }
      const bool is_set_off = i <= after_titles || records_.line_of(i) > records_.line_of(i - 1) + 1;
      is_sure |= (is_set_off || has_header) && Contents(cells).is_text();
      if (matches <= most || !is_sure) continue;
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
    const Records::Cells cells = records_[index];
    const Contents contents(cells);
    if (index + 1 == records_.size()) return contents.is_text();
    // Beside numbers, a word that stands above numbers may as well be a spoilt cell.
    const bool names_numbers = has_word_above_numbers(index);
    if (names_numbers && contents.is_text()) return true;
    if (names_numbers || contents.is_text()) doubt(index);
    // pandas numbers the columns that have no names, and the rows.
    const Records::Cells next = records_[index + 1];
    if (cells.front().empty() && next.front() == "0" && counts_from_zero(cells.subspan(1))) return true;
    const auto has_fraction = [](std::string_view cell) {
      return cell.find_first_of(".,") != cell.npos && is_number(cell);
    };
    if (is_series(cells) && !is_series(next) &&
        (contents.numbers > 2 || std::ranges::any_of(next, has_fraction)))
      doubt(index);
    return false;
  }

  // Above rows, several words are more likely a header that does not fit them than a title.
  void refuse_header_above(size_t index) const {
    if (index == 0 || fits(index - 1) || Contents(records_[index]).numbers == 0) return;
    const Contents above(records_[index - 1]);
    if (!above.is_text() || above.texts < 2) return;
    fail(Fault::Input, Cure{"no_header"}, "line {} has {} names, but the rows have {}",
         records_.line_of(index - 1), above.texts, counted(width_, "cell"));
  }

 private:
  static bool counts_from_zero(Records::Cells cells) {
    size_t next = 0;
    return !cells.empty() &&
           std::ranges::all_of(cells, [&](std::string_view cell) { return cell == std::to_string(next++); });
  }

  // Judges by the first rows, and by most of their cells, as a line of units may come first.
  bool has_numbers_below(size_t index, size_t column) const {
    size_t numbers = 0;
    size_t words = 0;
    for (size_t row = index + 1; row < records_.size() && numbers + words < kMostTitleLines; ++row) {
      if (column >= records_[row].size() || is_missing(records_[row][column])) continue;
      ++(is_number(records_[row][column]) ? numbers : words);
    }
    return numbers != 0 && numbers >= words;
  }

  bool has_word_above_numbers(size_t index) const {
    for (size_t column = 0; column < records_[index].size(); ++column) {
      if (is_word(records_[index][column]) && has_numbers_below(index, column)) return true;
    }
    return false;
  }

  [[noreturn]] void doubt(size_t index) const {
    fail(Fault::Input, Cure{"header"}, "line {} may be a header or a row", records_.line_of(index));
  }

  // A spreadsheet pads a title to the width of the table.
  bool is_sparse(size_t index) const {
    const Records::Cells cells = records_[index];
    const size_t filled = cells.size() - std::ranges::count(cells, "");
    return 2 * filled <= filled_ && (filled_ != 2 || !cells.front().empty());
  }

  bool is_title(size_t index) const {
    if (Contents(records_[index]).texts == 0) return false;
    if (!fits(index)) return true;
    // Above another row, this may be one that lacks most of its values.
    if (is_sparse(index)) {
      const size_t next = index + 1;
      return Contents(records_[next]).numbers == 0 || has_word_above_numbers(index) ||
             is_series(records_[next]) ||
             (next + 1 < std::min(records_.size(), kMostTitleLines) && is_title(next));
    }
    if (index + 2 >= records_.size() || !Contents(records_[index + 1]).is_text()) return false;
    return Contents(records_[index + 2]).texts == 0;
  }

  const Records& records_;
  size_t width_;
  size_t filled_ = 0;  // the columns up to the last that holds anything
};

// Whether the last row has one of the `words` in a column where no other row has, as a category would.
bool ends_with_row_called(const Table& table, const Strings& words) {
  const size_t last = table.height() - 1;
  for (size_t column = 0; column < table.width(); ++column) {
    const std::string_view cell = table.cell(last, column);
    if (!contains(words, plain_name(cell))) continue;
    size_t row = 0;
    while (table.cell(row, column) != cell) ++row;
    if (row == last) return true;
  }
  return false;
}

// Whether the last cell of a column is the sum, or the mean, of those above it.
bool sums_up(const Table& table, size_t column, bool as_mean) {
  const size_t last = table.height() - 1;
  const double rounding = as_mean ? 1e-3 : 1e-4;
  return std::ranges::any_of(std::array{Decimal::Point, Decimal::Comma}, [&](Decimal mark) {
    double sum = 0;
    size_t count = 0;
    for (size_t row = 0; row < last; ++row) {
      if (!is_number(table.cell(row, column))) continue;
      sum += read_numeral(table.cell(row, column), mark).value_or(0);
      ++count;
    }
    const double shown = read_numeral(table.cell(last, column), mark).value_or(0);
    return count != 0 && std::abs(sum / (as_mean ? count : 1) - shown) < rounding * std::abs(shown);
  });
}

// A last row that is called a total or a mean, and is one. Any row holds the mean of a constant column.
bool ends_in_summary(const Table& table) {
  const size_t last = table.height() - 1;
  const bool is_mean = ends_with_row_called(table, {"mean", "average"});
  if (last == 0 || !(is_mean || ends_with_row_called(table, {"total", "totals", "sum", "grand total"})))
    return false;
  size_t numbers = 0;
  size_t matching = 0;
  for (size_t column = 0; column < table.width(); ++column) {
    if (!is_number(table.cell(last, column))) continue;
    ++numbers;
    matching += sums_up(table, column, is_mean) ? 1 : 0;
  }
  if (matching != 0 && (!is_mean || matching == numbers)) return true;
  if (numbers != 0)
    log(Severity::Warning, format("line {} may sum up the table, but is run as a row", table.line_of(last)));
  return false;
}

// Those of the model's inputs, and the chosen columns that cannot be meant by number.
Strings names_to_seek(Strings names, const TableOptions& options, size_t width) {
  for (const std::string& column : options.columns) {
    if (read_numeral(column, Decimal::Point).value_or(HUGE_VAL) > width) names.push_back(column);
  }
  return names;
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
  return plain_name(column) == plain_name(name);
}

Table::Table(Bytes file, const TableOptions& options, const Strings& names, size_t memory_limit) {
  constexpr size_t kBytesForACell = 64;
  if (file.size() > memory_limit / 4) fail(Fault::Run, Cure{"memory_limit"}, "is too large a table");
  text_ = decode_text(as_text(file));
  if (text_.find('\0') != std::string::npos)
    fail(Fault::Input, "is not text; save the table as CSV in UTF-8");
  const bool is_declared =
      text_.starts_with("sep=") && text_.find_first_of("\r\n") == 5;  // as Excel reads it
  separator_ = is_declared ? text_[4] : find_separator(text_, options);
  const bool is_commented = separator_ == ' ' && text_.starts_with("# ");  // as numpy.savetxt's header is
  const Records& records = records_.emplace(std::string_view(text_).substr(is_declared    ? 5
                                                                           : is_commented ? 2
                                                                                          : 0),
                                            separator_, memory_limit / kBytesForACell);
  if (!records.is_whole()) fail(Fault::Run, Cure{"memory_limit"}, "is too large a table");
  if (records.line_of_open_quote() != 0)
    fail(Fault::Input, "line {}: a quotation mark is never closed", records.line_of_open_quote());
  if (records.size() == 0) fail(Fault::Input, "holds no rows");

  const Outline outline(records);
  width_ = outline.width();
  const std::optional<size_t> named =
      options.header == false
          ? std::nullopt
          : outline.line_with(names_to_seek(names, options, width_), options.header.has_value());
  const size_t first = named ? *named : outline.end_of_titles();
  if (!named && options.header != false) outline.refuse_header_above(first);
  if (first != 0)
    log(Severity::Notice, format("what stands above line {} is taken for a title", records.line_of(first)));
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
  if (ends_in_summary(*this)) {
    log(Severity::Notice, format("line {} sums up the table, and is left out", line_of(height() - 1)));
    rows_.pop_back();
  }
  if (separator_ == ',' && width_ == 2 && first != 0 && header_.empty() && !options.decimal)
    refuse_split_decimals(*this);
}

}  // namespace onnxrun::toolkit
