// What is told of results, as text.
#pragma once

#include "toolkit/measure/summary.h"
#include "vocabulary.h"

namespace onnxrun::cli {

inline const Strings kFigureNames = {"min", "max", "mean", "sum"};

// Those figures, with all their digits or to be read at a glance. None for what is not numbers.
Strings figures_of(const Summary& summary, bool exact = true);

// The value if there is one, and otherwise the figures.
std::string brief(const Summary& summary);

// "[1, 2, 3]"
std::string values_text(const Tensor& tensor);

// Its label, or else its number.
inline std::string class_name(const std::string& label, int64_t index) {
  return label.empty() ? std::to_string(index) : label;
}

std::string to_text(const Findings& findings);

}  // namespace onnxrun::cli
