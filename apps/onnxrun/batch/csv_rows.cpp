// Rows as CSV, whose columns are chosen once.
#include <utility>

#include "batch/rows.h"
#include "core/log.h"
#include "print/console.h"
#include "print/summary.h"
#include "toolkit/formats/csv.h"

namespace onnxrun::cli {
namespace {

// Whether a dimension of this name is a length that items differ in, rather than their batch axis.
bool is_length(const std::string& name, const ModelInfo& model) {
  for (const Port& port : model.inputs) {
    for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      const bool is_batch = axis == 0 && port.shape->size() > 1;
      if (!name.empty() && (*port.shape)[axis].name == name && !is_batch) return true;
    }
  }
  return false;
}

// How many elements an output has for every item, and not just by chance; nothing if that may vary.
std::optional<int64_t> steady_count(const Port& port, const Summary* sample, const ModelInfo& model) {
  if (sample != nullptr && sample->type.kind != Kind::Tensor) return std::nullopt;
  if (!port.shape) return sample != nullptr ? std::optional(sample->type.count()) : std::nullopt;
  Shape shape;
  for (const Dimension& dimension : *port.shape) {
    if (dimension.is_free() && (is_length(dimension.name, model) || (!shape.empty() && sample == nullptr)))
      return std::nullopt;
    shape.push_back(dimension.is_free() ? 1 : dimension.size);
  }
  return sample != nullptr ? sample->type.count() : element_count(shape);
}

// The columns of one output.
class Columns {
 public:
  Columns(const Port& port, const Summary* sample, const ModelInfo& model, bool all_values)
      : name_(port.name) {
    constexpr int64_t kMostColumns = 1 << 20;
    const int64_t count = steady_count(port, sample, model).value_or(0);
    const bool is_one_map =
        sample != nullptr && sample->keys.kind() != Kind::None && sample->keys.count() == count;
    if (count == 1 && !is_one_map) {
      titles_ = {name_};
    } else if (is_one_map || (all_values && count != 0 && count <= kMostColumns)) {
      for (int64_t i = 0; i < count; ++i)
        titles_.push_back(
            format("{}.{}", name_, is_one_map ? element_text(sample->keys, i) : std::to_string(i)));
    } else {
      form_ = all_values ? Form::List : Form::Figures;
      for (const std::string& title : all_values ? Strings{"values"} : kFigureNames)
        titles_.push_back(name_ + "." + title);
    }
  }

  const Strings& titles() const { return titles_; }

  Strings cells(const Summary& summary) const {
    Strings cells = form_ == Form::Figures ? figures_of(summary) : Strings();
    if (form_ == Form::List) cells.push_back(csv_text(values_text(summary.values)));
    if (form_ == Form::Values && summary.values.count() != std::ssize(titles_)) {
      log(Severity::Warning,
          format("\"{}\" does not always have {}, so some cells are empty; use --json", name_,
                 titles_.size() == 1 ? "one element" : counted(titles_.size(), "element")));
    } else if (form_ == Form::Values) {
      for (int64_t i = 0; i < summary.values.count(); ++i) cells.push_back(csv_element(summary.values, i));
    }
    cells.resize(titles_.size());
    return cells;
  }

 private:
  enum class Form { Values, Figures, List };

  std::string name_;
  Form form_ = Form::Values;
  Strings titles_;
};

class CsvRows final : public RowPrinter {
 public:
  CsvRows(const ModelInfo& model, const FindingOptions& options, bool has_parts, bool answer_at_once)
      : model_(model), options_(options), has_parts_(has_parts), answer_at_once_(answer_at_once) {}

  void print_row(const Item& item, const Findings& findings) override {
    const Summaries& summaries = findings.summaries;
    if (width_ == 0) has_parts_ |= item.part.has_value();
    if (width_ == 0 && summaries.empty() && !answer_at_once_) return early_failures_.push_back(item);
    if (width_ == 0) start(summaries);

    Strings cells = {csv_text(item.name), item.problem.empty() ? "true" : "false",
                     csv_text(one_line(item.problem))};
    if (has_parts_) {
      cells.push_back(item.part ? std::to_string(item.part->index) : "");
      cells.push_back(item.part && item.part->time ? format("{}", *item.part->time) : "");
    }
    if (findings.boxes) cells.push_back(std::to_string(findings.boxes->size()));
    for (size_t i = 0; i < columns_.size() && !summaries.empty(); ++i)
      std::ranges::move(columns_[i].cells(summaries[i]), std::back_inserter(cells));
    for (const RankedClass& ranked : summaries.empty() ? std::vector<RankedClass>() : summaries.front().top) {
      if (ranked.row == 0)
        cells.insert(cells.end(), {csv_text(class_name(ranked.label, ranked.index)), ranked.score});
    }
    cells.resize(width_);
    print(join(cells, ",") + "\n");
  }

  void finish() override {
    if (width_ == 0) start({});
  }

 private:
  void start(const Summaries& samples) {
    Strings header = {"item", "ok", "error"};
    if (has_parts_) header.insert(header.end(), {"index", "time"});
    if (options_.boxes) header.emplace_back("boxes");
    for (size_t i = 0; i < model_.outputs.size(); ++i) {
      columns_.emplace_back(model_.outputs[i], samples.empty() ? nullptr : &samples[i], model_,
                            options_.all_values);
      for (const std::string& title : columns_.back().titles()) header.push_back(csv_text(title));
    }
    for (int64_t rank = 1; rank <= options_.top; ++rank)
      header.insert(header.end(), {format("top{}", rank), format("top{}.score", rank)});
    width_ = header.size();
    print(join(header, ",") + "\n");
    for (const Item& item : std::exchange(early_failures_, {})) print_row(item, {});
  }

  const ModelInfo& model_;
  const FindingOptions& options_;
  bool has_parts_;
  bool answer_at_once_;
  std::vector<Columns> columns_;
  size_t width_ = 0;  // zero until the header is printed
  std::vector<Item> early_failures_;
};

}  // namespace

std::unique_ptr<RowPrinter> csv_rows(const ModelInfo& model, const FindingOptions& options, bool has_parts,
                                     bool answer_at_once) {
  return std::make_unique<CsvRows>(model, options, has_parts, answer_at_once);
}

}  // namespace onnxrun::cli
