// What is told of results, in place of all their elements.
#pragma once

#include <optional>

#include "onnxrun.h"
#include "toolkit/formats/elements.h"
#include "toolkit/formats/words.h"
#include "toolkit/measure/boxes.h"

namespace onnxrun::toolkit {

struct RankedClass {
  int64_t row = 0;  // of a batch of scores
  int64_t index = 0;
  std::string score;
  std::string label;  // empty if the classes have no names
};

// That of a map is of its table.
struct Summary {
  Summary(std::string value_name, const Tensor& value, bool with_all_values);

  std::string name;
  TensorType type;
  std::optional<Statistics> statistics;
  bool shows_values = false;  // as there are few, or all are wanted
  Tensor values;              // None unless they are shown, or are a map's
  Tensor keys;                // of a map
  std::vector<Summary> elements;
  std::vector<RankedClass> top;
};
using Summaries = std::vector<Summary>;

struct FindingOptions {
  bool all_values = false;
  int64_t top = 0;  // ranks this many classes of the first output
  std::optional<BoxOptions> boxes;
  Labels labels;
};

struct Findings {
  Summaries summaries;
  std::optional<Boxes> boxes;
};

// `placement` is that of the input picture, if there was one.
Findings findings_of(const NamedTensors& results, const FindingOptions& options,
                     const std::optional<Placement>& placement);

}  // namespace onnxrun::toolkit
