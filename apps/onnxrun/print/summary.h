// What is printed of a result, in place of all its elements.
#pragma once

#include <optional>

#include "arguments/flags.h"
#include "print/json.h"
#include "toolkit/formats/elements.h"

namespace onnxrun::cli {

struct RankedClass {
  int64_t row = 0;  // of a batch of scores
  int64_t index = 0;
  std::string score;
  std::string label;  // empty without --labels
};

struct Summary {
  Summary(std::string value_name, const Tensor& tensor);

  // min, max, mean and sum, with all their digits or to be read at a glance. None for what is not numbers.
  Strings figures(bool exact = true) const;

  std::string brief() const;  // the value if there is one, and otherwise the figures
  Json json() const;

  std::string name;
  TensorType type;
  std::optional<Statistics> statistics;
  Tensor values;  // None if there are many
  Tensor maps;    // if it is a map, whose table the rest describes
  std::vector<Summary> elements;
  std::vector<RankedClass> top;
};
using Summaries = std::vector<Summary>;

inline const Strings kFigureNames = {"min", "max", "mean", "sum"};

// Summarises results, and ranks the classes of the first for --top.
class Summariser {
 public:
  std::vector<Flag> flags();
  void read_labels();

  int64_t top() const { return top_ == 0 && !labels_path_.empty() ? 5 : top_; }
  Summaries operator()(const NamedTensors& results) const;

 private:
  std::vector<RankedClass> rank(const NamedTensor& scores) const;

  int64_t top_ = 0;
  std::string labels_path_;
  Strings labels_;
};

std::string to_text(const Summaries& summaries);
Json to_json(const Summaries& summaries);

}  // namespace onnxrun::cli
