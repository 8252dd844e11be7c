#include "toolkit/feed/table_inputs.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/convert.h"
#include "core/log.h"
#include "toolkit/feed/adapt.h"
#include "toolkit/feed/ports.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

struct Assignment {
  const Port* port;
  Ints columns;
};

// The elements that the input has for each row; negative if it does not say.
int64_t declared_width(const Port& port) {
  if (!port.shape) return -1;
  int64_t width = 1;
  for (size_t axis = 1; axis < port.shape->size(); ++axis) {
    if ((*port.shape)[axis].is_free()) return -1;
    width = checked_mul(width, (*port.shape)[axis].size);
  }
  return width;
}

class Columns {
 public:
  Columns(const Table& table, const TableOptions& options) : table_(table), options_(options) {}

  std::vector<Assignment> assign(const std::vector<Port>& ports) const {
    std::vector<Assignment> named;
    for (const Port& port : ports) {
      if (const std::optional<int64_t> column = find(port.name)) named.push_back({&port, {*column}});
    }
    if (ports.size() == 1 && (named.empty() || declared_width(ports[0]) != 1 || !options_.columns.empty()))
      return {{ports.data(), together(ports[0])}};
    if (!named.empty() && options_.columns.empty()) return named;

    Ints left = chosen(std::ssize(ports));
    if ((!table_.header().empty() && options_.columns.empty()) || left.size() != ports.size())
      fail(Fault::Input, "has {}, but the model takes {}", describe(left), join(names_of(ports), ", "));
    // Chosen columns keep the inputs of their names, and the others take the rest in order.
    std::vector<Assignment> all;
    for (const Assignment& one : named) {
      const auto column = std::ranges::find(left, one.columns.front());
      if (column == left.end()) continue;
      left.erase(column);
      all.push_back(one);
    }
    auto next = left.begin();
    for (const Port& port : ports) {
      if (std::ranges::count(all, &port, &Assignment::port) == 0) all.push_back({&port, {*next++}});
    }
    return all;
  }

  std::string name_of(int64_t column) const {
    const bool is_named = !table_.header().empty() && !table_.header()[column].empty();
    return is_named ? format("\"{:.80}\"", table_.header()[column]) : std::to_string(column + 1);
  }

 private:
  std::optional<int64_t> find(const std::string& name) const {
    const Strings& header = table_.header();
    const bool is_exact = contains(header, name);
    const auto matches = [&](const std::string& column) {
      return is_exact ? column == name : is_alike(column, name);
    };
    const auto found = std::ranges::find_if(header, matches);
    if (found == header.end()) return std::nullopt;
    if (std::ranges::count_if(header, matches) > 1)
      fail(Fault::Input, "has several columns named \"{}\"", name);
    return found - header.begin();
  }

  // A column without a name that is empty, or that numbers the rows as pandas and R do.
  bool is_filler(int64_t column) const {
    const Strings& header = table_.header();
    if (!header.empty() && column == 0 && (header[0].empty() || header[0] == "Unnamed: 0")) return true;
    if (!header.empty() && !header[column].empty()) return false;
    for (size_t row = 0; row < table_.height(); ++row) {
      if (!table_.cell(row, column).empty()) return false;
    }
    return true;
  }

  int64_t named_or_numbered(const std::string& name) const {
    if (const std::optional<int64_t> column = find(name)) return *column;
    const double number = read_numeral(name, Decimal::Point).value_or(0);
    if (number >= 1 && number <= table_.width() && number == std::floor(number))
      return std::lround(number) - 1;
    fail(Fault::Input, "has no column \"{}\"{}", name, suggestion(name, table_.header()));
  }

  Ints chosen(int64_t wanted) const {
    Ints columns;
    for (const std::string& name : options_.columns) columns.push_back(named_or_numbered(name));
    if (!columns.empty()) return columns;
    columns = iota(table_.width());
    if (table_.header().empty() && std::ssize(columns) == wanted) return columns;  // empty ones are NaN
    while (columns.size() > 1 && is_filler(columns.back())) columns.pop_back();
    while (columns.size() > 1 && (std::ssize(columns) != wanted || !table_.header().empty()) &&
           is_filler(columns.front()))
      columns.erase(columns.begin());
    return columns;
  }

  Ints together(const Port& port) const {
    const int64_t wanted = declared_width(port);
    Ints columns = chosen(wanted);
    const bool is_vector = port.shape && port.shape->size() == 1 && table_.height() == 1;
    if (wanted >= 0 && std::ssize(columns) != wanted && !is_vector) {
      fail(Fault::Input, std::ssize(columns) > wanted ? Cure{"columns"} : Cure(),
           "has {}, but input \"{}\" is {}", describe(columns), port.name, describe_type(port));
    }
    // The model does not say in which order it wants them.
    if (columns.size() > 1 && !table_.header().empty() && options_.columns.empty())
      log(Severity::Notice, format("input \"{}\" gets {}, in that order", port.name, describe(columns)));
    return columns;
  }

  std::string describe(const Ints& columns) const {
    Strings names;
    for (const int64_t column : columns) names.push_back(name_of(column));
    return counted(columns.size(), "column") +
           (table_.header().empty() ? "" : format(" ({:.300})", join(names, ", ")));
  }

  const Table& table_;
  const TableOptions& options_;
};

class Cells {
 public:
  Cells(const Table& table, const Columns& columns) : table_(table), columns_(columns) {}

  // A number that reads only one way settles the rest, such as 1,234.
  void choose_mark(const std::vector<Assignment>& assignments, std::optional<Decimal> given) {
    std::optional<std::pair<size_t, int64_t>> doubtful;
    for (const auto& [port, columns] : assignments) {
      for (size_t row = 0; port->dtype != DataType::String && row < table_.height() && !given; ++row) {
        for (const int64_t column : columns) {
          const std::string_view cell = table_.cell(row, column);
          if (given || cell.find_first_of(".,") == std::string_view::npos) continue;
          const bool by_point = read_numeral(cell, Decimal::Point).has_value();
          if (by_point != read_numeral(cell, Decimal::Comma).has_value())
            given = by_point ? Decimal::Point : Decimal::Comma;
          // Where semicolons part the cells, a point usually sets thousands apart.
          const bool has_two_readings = cell.find(',') != std::string_view::npos || table_.separator() == ';';
          if (by_point && !doubtful && has_two_readings) doubtful = {row, column};
        }
      }
    }
    if (!given && doubtful)
      refuse(doubtful->first, doubtful->second, "has a mark that may set off decimals or thousands",
             {"decimal"});
    mark_ = given.value_or(Decimal::Point);
  }

  Tensor read(const Assignment& assignment) const {
    const DataType dtype = element_type(*assignment.port);
    if (dtype == DataType::String) return read_as<Text>(assignment.columns);
    if (is_float(dtype)) return convert(read_as<double>(assignment.columns), dtype);
    return convert_safely(read_as<int64_t>(assignment.columns), dtype);
  }

 private:
  [[noreturn]] void refuse(size_t row, int64_t column, std::string_view problem, Cure cure = {}) const {
    fail(Fault::Input, std::move(cure), "line {}, column {}: \"{:.40}\" {}", table_.line_of(row),
         columns_.name_of(column), table_.cell(row, column), problem);
  }

  template <class T>
  Tensor read_as(const Ints& columns) const {
    Tensor tensor =
        Tensor::uninitialized(kDataTypeOf<T>, {static_cast<int64_t>(table_.height()), std::ssize(columns)});
    T* target = tensor.mutable_data<T>();
    for (size_t row = 0; row < table_.height(); ++row) {
      for (const int64_t column : columns) read_cell(row, column, *target++);
    }
    return tensor;
  }

  void read_cell(size_t row, int64_t column, Text& value) const {
    if (!is_utf8(table_.cell(row, column)))
      refuse(row, column, "is not UTF-8; save the table as CSV in UTF-8");
    value = Text(table_.cell(row, column));
  }

  void read_cell(size_t row, int64_t column, double& value) const {
    const std::string_view cell = table_.cell(row, column);
    const std::optional<double> number = read_numeral(cell, mark_);
    value = number.value_or(std::numeric_limits<double>::quiet_NaN());
    if (number || is_missing(cell)) return;
    if (read_numeral(cell, mark_ == Decimal::Point ? Decimal::Comma : Decimal::Point))
      refuse(row, column, "has another decimal mark than the rest");
    refuse(row, column, "is not a number", row == 0 && table_.header().empty() ? Cure{"header"} : Cure());
  }

  void read_cell(size_t row, int64_t column, int64_t& value) const {
    const std::string_view cell = table_.cell(row, column);
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error == std::errc() && end == cell.data() + cell.size()) return;
    double number = 0;
    read_cell(row, column, number);
    if (number != std::floor(number) || std::abs(number) >= 0x1p53)
      refuse(row, column, "is not a whole number, which the model wants");
    value = static_cast<int64_t>(number);
  }

  const Table& table_;
  const Columns& columns_;
  Decimal mark_ = Decimal::Point;
};

Tensor shaped_for(const Port& port, const Tensor& rows) {
  if (!port.shape || port.shape->size() == 2) return rows;
  if (port.shape->size() < 2)
    return rows.reshaped(port.shape->empty() && rows.count() == 1 ? Shape() : Shape{rows.count()});
  if (declared_width(port) < 0) return rows;
  Shape shape = {rows.shape().front()};
  for (const Dimension& dimension : std::span(*port.shape).subspan(1)) shape.push_back(dimension.size);
  return element_count(shape) == rows.count() ? rows.reshaped(shape) : rows;
}

// A note below the table, padded to its width, looks like a row that lacks its values.
void warn_of_empty_end(const Table& table, const std::vector<bool>& is_used) {
  const size_t last = table.height() - 1;
  bool has_other_text = false;
  for (size_t column = 0; column < table.width(); ++column) {
    if (table.cell(last, column).empty()) continue;
    if (is_used[column]) return;
    has_other_text = true;
  }
  if (has_other_text)
    log(Severity::Warning,
        format("line {} has nothing in the columns that are used, but is run as a row", table.line_of(last)));
}

}  // namespace

NamedTensors inputs_from_table(const Table& table, const std::vector<Port>& ports,
                               const TableOptions& options) {
  const Columns columns(table, options);
  const std::vector<Assignment> assignments = columns.assign(ports);
  Cells cells(table, columns);
  cells.choose_mark(assignments, options.decimal);

  NamedTensors inputs;
  std::vector<bool> is_used(table.width());
  for (const Assignment& assignment : assignments) {
    inputs.push_back({assignment.port->name, shaped_for(*assignment.port, cells.read(assignment))});
    for (const int64_t column : assignment.columns) is_used[column] = true;
  }
  warn_of_empty_end(table, is_used);
  Strings unused;
  for (size_t column = 0; column < table.header().size() && options.columns.empty(); ++column) {
    if (!is_used[column] && !table.header()[column].empty()) unused.push_back(columns.name_of(column));
  }
  if (!unused.empty())
    log(Severity::Notice, format("these columns are not used: {:.300}", join(unused, ", ")));
  return inputs;
}

}  // namespace onnxrun::toolkit
