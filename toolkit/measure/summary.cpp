#include "toolkit/measure/summary.h"

#include <algorithm>
#include <cmath>

#include "toolkit/formats/maps.h"

namespace onnxrun::toolkit {
namespace {

constexpr int64_t kFewElements = 16;

// The classes lie along the last axis that is longer than 1.
std::vector<RankedClass> rank(const NamedTensor& scores, int64_t top, const Labels& labels) {
  const Tensor& tensor = as_table(scores.tensor);
  if (tensor.count() == 0 || tensor.dtype() == DataType::String)
    fail(Fault::Usage, "ranking classes needs scores, but \"{}\" is {}", scores.name, tensor.type());
  int64_t classes = 1;
  for (const int64_t size : tensor.shape()) classes = size > 1 ? size : classes;
  const Strings& names = labels.names;
  if (!names.empty() && names.size() != classes) {
    fail(Fault::Input, "{} holds {}, but \"{}\" has {} classes", labels.source,
         counted(names.size(), "label"), scores.name, classes);
  }
  std::vector<RankedClass> ranked;
  const int64_t kept = std::min(top, classes);
  for (int64_t row = 0; row < tensor.count() / classes; ++row) {
    std::vector<double> values = values_as<double>(flat_slice(tensor, {row * classes, (row + 1) * classes}));
    std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, -HUGE_VAL);
    Ints order = iota(classes);
    std::partial_sort(order.begin(), order.begin() + kept, order.end(), [&](int64_t a, int64_t b) {
      return values[a] != values[b] ? values[a] > values[b] : a < b;
    });
    for (const int64_t index : std::span(order).first(kept))
      ranked.push_back(
          {row, index, element_text(tensor, row * classes + index), names.empty() ? "" : names[index]});
  }
  return ranked;
}

}  // namespace

Summary::Summary(std::string value_name, const Tensor& value, bool with_all_values)
    : name(std::move(value_name)), type(as_table(value).type()) {
  if (type.kind == Kind::Sequence) {
    for (const Tensor& element : value.elements())
      elements.emplace_back(format("{}.{}", name, elements.size()), element, with_all_values);
  }
  if (type.kind != Kind::Tensor) return;
  const Tensor& tensor = as_table(value);
  if (type.dtype != DataType::String) statistics = statistics_of(tensor);
  if (value.kind() == Kind::Map) keys = value.keys();
  shows_values = with_all_values || type.count() <= kFewElements;
  if (shows_values || value.kind() == Kind::Map) values = tensor.clone();
}

Findings findings_of(const NamedTensors& results, const FindingOptions& options,
                     const std::optional<Placement>& placement) {
  Findings findings;
  for (const auto& [name, tensor] : results)
    findings.summaries.emplace_back(name, tensor, options.all_values);
  if (options.top > 0 && !results.empty())
    findings.summaries.front().top = rank(results.front(), options.top, options.labels);
  if (options.boxes) findings.boxes = find_boxes(results, *options.boxes, options.labels, placement);
  return findings;
}

}  // namespace onnxrun::toolkit
