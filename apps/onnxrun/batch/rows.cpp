#include "batch/rows.h"

#include "print/console.h"
#include "print/json.h"
#include "print/summary.h"

namespace onnxrun::cli {
namespace {

class TextRows final : public RowPrinter {
 public:
  explicit TextRows(bool all_values) : all_values_(all_values) {}

  void print_row(const Item& item, const Findings& findings) override {
    Strings cells = {item.is_done ? "done" : item.problem.empty() ? "ok  " : "FAIL", item.name};
    if (item.part) cells.push_back(format("#{}", item.part->index));
    if (item.part && item.part->time) cells.push_back(format("{:.3f} s", *item.part->time));
    if (!item.problem.empty()) cells.push_back(one_line(item.problem));
    if (findings.boxes) {
      cells.push_back(describe(*findings.boxes));
    } else {
      for (const Summary& summary : findings.summaries)
        cells.push_back(format("{}: {}", summary.name, describe(summary)));
    }
    print(printable(join(cells, "  ")) + "\n");
  }

 private:
  static std::string describe(const Boxes& boxes) {
    Strings found;
    for (const Box& box : boxes)
      found.push_back(format("{} ({:.2f})", class_name(box.label, box.index), box.score));
    return format("boxes: {}", found.empty() ? "none" : join(found, ", "));
  }

  std::string describe(const Summary& summary) const {
    Strings classes;
    for (const RankedClass& ranked : summary.top)
      classes.push_back(format("{} ({})", class_name(ranked.label, ranked.index), ranked.score));
    if (!classes.empty()) return join(classes, ", ");
    return all_values_ && summary.values.count() > 1 ? values_text(summary.values) : brief(summary);
  }

  bool all_values_;
};

class JsonRows final : public RowPrinter {
 public:
  void print_row(const Item& item, const Findings& findings) override { print(row_json(item, findings)); }
};

}  // namespace

std::unique_ptr<RowPrinter> text_rows(bool all_values) { return std::make_unique<TextRows>(all_values); }
std::unique_ptr<RowPrinter> json_rows() { return std::make_unique<JsonRows>(); }

}  // namespace onnxrun::cli
