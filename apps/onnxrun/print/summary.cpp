#include "print/summary.h"

#include <algorithm>
#include <cmath>

#include "core/system/mapped_file.h"
#include "toolkit/formats/lists.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

constexpr int64_t kFewElements = 16;

Json json_number(const std::string& text) {
  return text.ends_with("nan") || text.ends_with("inf") ? Json() : Json::verbatim(text);
}

std::string short_number(double value) { return std::isnan(value) ? "nan" : format("{:.6g}", value); }

std::string readable_element(const Tensor& tensor, int64_t index) {
  const std::string text = element_text(tensor, index);
  return tensor.dtype() == DataType::String ? format("\"{}\"", text) : text;
}

std::string text_of(const Summary& summary) {
  std::string text = printable(format("{}  {}  {}", summary.name, summary.type, summary.brief())) + "\n";
  if (summary.values.count() > 1) {
    Strings values;
    for (int64_t i = 0; i < summary.values.count(); ++i)
      values.push_back(readable_element(summary.values, i));
    text += printable(format("  [{}]", join(values, ", "))) + "\n";
  }
  std::vector<Strings> rows;
  for (const RankedClass& ranked : summary.top) {
    const std::string row = summary.top.back().row == 0 ? "" : format("row {}", ranked.row);
    rows.push_back({row, std::to_string(ranked.index), ranked.score, ranked.label});
  }
  return text + table(rows, "lrll") + to_text(summary.elements);
}

}  // namespace

Summary::Summary(std::string value_name, const Tensor& tensor)
    : name(std::move(value_name)), type(tensor.type()) {
  if (type.kind == Kind::Map) {
    *this = Summary(name, tensor.mapped());
    maps = tensor;
    return;
  }
  if (type.kind == Kind::Sequence) {
    for (const Tensor& element : tensor.elements())
      elements.emplace_back(format("{}.{}", name, elements.size()), element);
  }
  if (type.kind != Kind::Tensor) return;
  if (type.dtype != DataType::String) statistics = statistics_of(tensor);
  if (type.count() <= kFewElements) values = tensor.clone();
}

Strings Summary::figures(bool exact) const {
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

std::string Summary::brief() const {
  if (type.kind == Kind::Sequence) return counted(elements.size(), "tensor");
  if (type.count() == 1) return readable_element(values, 0);
  Strings parts = type.count() == 0 ? Strings() : figures(false);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = kFigureNames[i] + " " + parts[i];
  return join(parts, "  ");
}

Json Summary::json() const {
  const bool is_tensor = type.kind == Kind::Tensor;
  Json object = Json::object({{"name", name},
                              {"dtype", type.kind == Kind::None ? Json() : Json(name_of(type.dtype))},
                              {"shape", is_tensor ? Json(type.shape) : Json()}});
  const Strings numbers = figures();
  for (size_t i = 0; i < kFigureNames.size(); ++i)
    object.add(kFigureNames[i], numbers.empty() ? Json() : json_number(numbers[i]));
  if (maps.kind() == Kind::Map) {
    std::vector<Json> list(maps.rank() == 1 ? 1 : maps.shape().front(), Json::object());
    for (int64_t i = 0, width = maps.keys().count(); i < maps.mapped().count(); ++i) {
      const std::string text = element_text(maps.mapped(), i);
      list[i / width].add(element_text(maps.keys(), i % width),
                          type.dtype == DataType::String ? Json(text) : json_number(text));
    }
    object.add("values", list);
  } else if (values.kind() == Kind::Tensor) {
    std::vector<Json> list;
    for (int64_t i = 0; i < values.count(); ++i) {
      const std::string text = element_text(values, i);
      list.push_back(type.dtype == DataType::String ? Json(text) : json_number(text));
    }
    object.add("values", list);
  }
  if (type.kind == Kind::Sequence) object.add("elements", to_json(elements));
  std::vector<Json> classes;
  for (const RankedClass& ranked : top) {
    Json& entry = classes.emplace_back(
        Json::object({{"row", ranked.row}, {"index", ranked.index}, {"score", json_number(ranked.score)}}));
    if (!ranked.label.empty()) entry.add("label", ranked.label);
  }
  return classes.empty() ? object : object.add("top", classes);
}

std::vector<Flag> Summariser::flags() {
  return {{"--top", "K", "The K highest classes of the first output", store(top_, 1, 1 << 20)},
          {"--labels", "FILE", "Their names, one to a line", store(labels_path_)}};
}

void Summariser::read_labels() {
  if (labels_path_.empty()) return;
  with_context([&] { return labels_path_; },
               [&] {
                 labels_ = read_lines(as_text(map_file(labels_path_, Fault::Input)->bytes()));
                 if (labels_.empty()) fail(Fault::Input, "holds no labels");
               });
  for (std::string& label : labels_) label = std::string(trimmed(label));
}

// The classes lie along the last axis that is longer than 1.
std::vector<RankedClass> Summariser::rank(const NamedTensor& scores) const {
  const Tensor& tensor = scores.tensor;
  if (tensor.count() == 0 || tensor.dtype() == DataType::String) {
    fail(Fault::Usage, "--top needs scores, but \"{}\" is {}", scores.name, tensor.type());
  }
  int64_t classes = 1;
  for (const int64_t size : tensor.shape()) classes = size > 1 ? size : classes;
  if (!labels_.empty() && labels_.size() != classes) {
    fail(Fault::Input, "{} holds {}, but \"{}\" has {} classes", labels_path_,
         counted(labels_.size(), "label"), scores.name, classes);
  }
  std::vector<RankedClass> ranked;
  const int64_t kept = std::min(top(), classes);
  for (int64_t row = 0; row < tensor.count() / classes; ++row) {
    std::vector<double> values = values_as<double>(flat_slice(tensor, {row * classes, (row + 1) * classes}));
    std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, -HUGE_VAL);
    Ints order = iota(classes);
    std::partial_sort(order.begin(), order.begin() + kept, order.end(), [&](int64_t a, int64_t b) {
      return values[a] != values[b] ? values[a] > values[b] : a < b;
    });
    for (const int64_t index : std::span(order).first(kept)) {
      ranked.push_back(
          {row, index, element_text(tensor, row * classes + index), labels_.empty() ? "" : labels_[index]});
    }
  }
  return ranked;
}

Summaries Summariser::operator()(const NamedTensors& results) const {
  Summaries summaries;
  for (const auto& [name, tensor] : results) summaries.emplace_back(name, tensor);
  if (top() > 0 && !results.empty()) summaries.front().top = rank(results.front());
  return summaries;
}

std::string to_text(const Summaries& summaries) {
  std::string text;
  for (const Summary& summary : summaries) text += text_of(summary);
  return text;
}

Json to_json(const Summaries& summaries) {
  std::vector<Json> list;
  for (const Summary& summary : summaries) list.push_back(summary.json());
  return list;
}

}  // namespace onnxrun::cli
