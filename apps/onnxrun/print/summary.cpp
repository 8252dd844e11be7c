#include "print/summary.h"

#include <cmath>

#include "print/columns.h"

namespace onnxrun::cli {
namespace {

std::string short_number(double value) { return std::isnan(value) ? "nan" : format("{:.6g}", value); }

std::string readable_element(const Tensor& tensor, int64_t index) {
  const std::string text = element_text(tensor, index);
  return tensor.dtype() == DataType::String ? format("\"{}\"", text) : text;
}

std::string text_of(const Summary& summary) {
  std::string text = printable(format("{}  {}  {}", summary.name, summary.type, brief(summary))) + "\n";
  const bool is_map = summary.keys.kind() != Kind::None;
  if (is_map) text += printable("  keys " + values_text(summary.keys)) + "\n";
  if (summary.shows_values && summary.values.count() > 1)
    text += printable("  " + values_text(summary.values)) + "\n";
  std::vector<Strings> rows;
  for (const RankedClass& ranked : summary.top) {
    const std::string row = summary.top.back().row == 0 ? "" : format("row {}", ranked.row);
    rows.push_back({row, std::to_string(ranked.index), ranked.score, ranked.label});
  }
  text += table(rows, "lrll");
  for (const Summary& element : summary.elements) text += text_of(element);
  return text;
}

std::string text_of(const Boxes& boxes) {
  std::vector<Strings> rows;
  for (const Box& box : boxes) {
    Strings& row = rows.emplace_back(Strings{class_name(box.label, box.index), format("{:.3f}", box.score)});
    for (const float corner : box.corners) row.push_back(format("{:.1f}", corner));
  }
  return format("boxes  {}\n", boxes.size()) + table(rows, "lrrrrr", "  ");
}

}  // namespace

Strings figures_of(const Summary& summary, bool exact) {
  const TensorType& type = summary.type;
  const std::optional<Statistics>& statistics = summary.statistics;
  if (!statistics) return {};
  const auto real = [&](long double value) {
    const auto number = static_cast<double>(value);
    return exact && !std::isnan(number) ? format("{}", number) : short_number(number);
  };
  const auto total = [&](long double value) {
    return is_float(type.dtype) ? real(value) : format("{:.0f}", value);
  };
  const auto element = [&](long double value) {
    const bool is_narrow = is_float(type.dtype) && type.dtype != DataType::Float64;
    return exact && is_narrow ? format("{}", static_cast<float>(value)) : total(value);
  };
  return {element(statistics->min), element(statistics->max), real(statistics->sum / type.count()),
          total(statistics->sum)};
}

std::string brief(const Summary& summary) {
  if (summary.type.kind == Kind::Sequence) return counted(summary.elements.size(), "tensor");
  if (summary.type.count() == 1) return readable_element(summary.values, 0);
  Strings parts = summary.type.count() == 0 ? Strings() : figures_of(summary, false);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = kFigureNames[i] + " " + parts[i];
  return join(parts, "  ");
}

std::string values_text(const Tensor& tensor) {
  Strings values;
  for (int64_t i = 0; i < tensor.count(); ++i) values.push_back(readable_element(tensor, i));
  return format("[{}]", join(values, ", "));
}

std::string to_text(const Findings& findings) {
  std::string text;
  for (const Summary& summary : findings.summaries) text += text_of(summary);
  return findings.boxes ? text + text_of(*findings.boxes) : text;
}

}  // namespace onnxrun::cli
