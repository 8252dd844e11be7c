#include "toolkit/measure/summary.h"

#include <algorithm>
#include <cmath>

#include "toolkit/formats/lists.h"
#include "toolkit/formats/maps.h"
#include "toolkit/formats/text.h"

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

void label_boxes(Boxes& boxes, const Labels& labels) {
  if (labels.names.empty()) return;
  for (Box& box : boxes) {
    if (box.index < 0 || box.index >= std::ssize(labels.names)) {
      fail(Fault::Input, "{} holds {}, but a box has class {}", labels.source,
           counted(labels.names.size(), "label"), box.index);
    }
    box.label = labels.names[box.index];
  }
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

Labels read_labels(const std::string& path) {
  return with_context([&] { return path; },
                      [&] {
                        Labels labels{
                            path, read_lines(decode_text(as_text(map_file(path, Fault::Input)->bytes())))};
                        if (labels.names.empty()) fail(Fault::Input, "holds no labels");
                        for (std::string& name : labels.names) {
                          if (name.size() > kLongestLine)
                            fail(Fault::Input, "has a line of more than {}", format_bytes(kLongestLine));
                          name = std::string(trimmed(name));
                        }
                        return labels;
                      });
}

// "names" is a Python dictionary: {0: 'person', 1: 'bicycle'}.
Labels labels_in(const ModelInfo& model) {
  Labels labels{"the model's metadata"};
  const auto entry = std::ranges::find(model.metadata, "names", &std::pair<std::string, std::string>::first);
  std::string_view rest = entry == model.metadata.end() ? std::string_view() : entry->second;
  for (std::string start = "{0: "; rest.starts_with(start) && rest.size() > start.size();
       start = format(", {}: ", labels.names.size())) {
    rest.remove_prefix(start.size());
    const size_t end = rest.find(rest.front(), 1);
    if (end == std::string_view::npos) break;
    labels.names.emplace_back(rest.substr(1, end - 1));
    rest.remove_prefix(end + 1);
  }
  return rest == "}" ? labels : Labels();
}

Findings findings_of(const NamedTensors& results, const FindingOptions& options,
                     const std::optional<Placement>& placement) {
  Findings findings;
  for (const auto& [name, tensor] : results)
    findings.summaries.emplace_back(name, tensor, options.all_values);
  if (options.top > 0 && !results.empty())
    findings.summaries.front().top = rank(results.front(), options.top, options.labels);
  if (options.boxes) {
    findings.boxes = find_boxes(results, *options.boxes, std::ssize(options.labels.names), placement);
    label_boxes(*findings.boxes, options.labels);
  }
  return findings;
}

}  // namespace onnxrun::toolkit
