#include "batch/rows.h"

#include <utility>

#include "core/log.h"
#include "print/console.h"
#include "toolkit/formats/csv.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

class TextRows final : public RowPrinter {
 public:
  void print_row(const Item& item, const Summaries& summaries) override {
    Strings cells = {item.is_done ? "done" : item.problem.empty() ? "ok  " : "FAIL", item.name};
    if (!item.problem.empty()) cells.push_back(one_line(item.problem));
    for (const Summary& summary : summaries) {
      Strings classes;
      for (const RankedClass& ranked : summary.top) {
        classes.push_back(format(
            "{} ({})", ranked.label.empty() ? std::to_string(ranked.index) : ranked.label, ranked.score));
      }
      cells.push_back(
          format("{}: {}", summary.name, classes.empty() ? summary.brief() : join(classes, ", ")));
    }
    print(printable(join(cells, "  ")) + "\n");
  }
};

class JsonRows final : public RowPrinter {
 public:
  void print_row(const Item& item, const Summaries& summaries) override {
    Json row = item.id.empty() ? Json::object() : Json::object({{"id", Json::verbatim(item.id)}});
    row.add("item", item.name).add("ok", item.problem.empty());
    if (item.is_done) row.add("skipped", true);
    print((item.problem.empty() ? row.add("outputs", to_json(summaries)) : row.add("error", item.problem))
              .line());
  }
};

// Whether a dimension of this name is a length that items differ in, rather than their batch axis.
bool is_length(const std::string& name, const Model& model) {
  for (const Port& port : model.inputs) {
    for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      const bool is_batch = axis == 0 && port.shape->size() > 1;
      if (!name.empty() && (*port.shape)[axis].name == name && !is_batch) return true;
    }
  }
  return false;
}

// Whether an output has one element for every item, and not just by chance.
bool has_one_element(const Port& port, const Summary* sample, const Model& model) {
  if (sample != nullptr && sample->type.count() != 1) return false;
  if (!port.shape) return sample != nullptr;
  for (size_t axis = 0; axis < port.shape->size(); ++axis) {
    const Dimension& dimension = (*port.shape)[axis];
    if (dimension.is_free() ? is_length(dimension.name, model) || (axis != 0 && sample == nullptr)
                            : dimension.size != 1)
      return false;
  }
  return true;
}

class CsvRows final : public RowPrinter {
 public:
  CsvRows(const Model& model, int64_t top, bool answer_at_once)
      : model_(model), top_(top), answer_at_once_(answer_at_once) {}

  void print_row(const Item& item, const Summaries& summaries) override {
    if (width_ == 0 && summaries.empty() && !answer_at_once_)
      return early_failures_.push_back({.name = item.name, .problem = item.problem});
    if (width_ == 0) start(summaries);
    Strings cells = {csv_text(item.name), item.problem.empty() ? "true" : "false",
                     csv_text(one_line(item.problem))};
    for (size_t i = 0; i < model_.outputs.size() && !summaries.empty(); ++i)
      add_cells(summaries[i], is_single_[i], cells);
    for (const RankedClass& ranked : summaries.empty() ? std::vector<RankedClass>() : summaries.front().top) {
      if (ranked.row == 0)
        cells.insert(
            cells.end(),
            {ranked.label.empty() ? std::to_string(ranked.index) : csv_text(ranked.label), ranked.score});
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
    for (size_t i = 0; i < model_.outputs.size(); ++i) {
      is_single_.push_back(
          has_one_element(model_.outputs[i], samples.empty() ? nullptr : &samples[i], model_));
      if (is_single_.back()) {
        header.push_back(csv_text(model_.outputs[i].name));
        continue;
      }
      for (const std::string& figure : kFigureNames)
        header.push_back(csv_text(model_.outputs[i].name + "." + figure));
    }
    for (int64_t rank = 1; rank <= top_; ++rank)
      header.insert(header.end(), {format("top{}", rank), format("top{}.score", rank)});
    width_ = header.size();
    print(join(header, ",") + "\n");
    for (const Item& item : std::exchange(early_failures_, {})) print_row(item, {});
  }

  static void add_cells(const Summary& summary, bool is_single, Strings& cells) {
    if (!is_single) {
      Strings figures = summary.figures();
      figures.resize(kFigureNames.size());
      cells.insert(cells.end(), figures.begin(), figures.end());
    } else if (summary.type.count() == 1) {
      cells.push_back(csv_element(summary.values, 0));
    } else {
      log(Severity::Warning,
          format("\"{}\" does not always have one element, so some cells are empty; use --json",
                 summary.name));
      cells.emplace_back();
    }
  }

  const Model& model_;
  int64_t top_;
  bool answer_at_once_;
  std::vector<bool> is_single_;
  size_t width_ = 0;  // zero until the header is printed
  std::vector<Item> early_failures_;
};

}  // namespace

std::unique_ptr<RowPrinter> text_rows() { return std::make_unique<TextRows>(); }
std::unique_ptr<RowPrinter> json_rows() { return std::make_unique<JsonRows>(); }

std::unique_ptr<RowPrinter> csv_rows(const Model& model, int64_t top, bool answer_at_once) {
  return std::make_unique<CsvRows>(model, top, answer_at_once);
}

}  // namespace onnxrun::cli
