// Numbers as people and spreadsheets spell them.
#pragma once

#include <optional>
#include <string_view>

namespace onnxrun::toolkit {

enum class Decimal { Point, Comma };

// Empty, or a word such as NA or null.
bool is_missing(std::string_view cell);

// Thousands may be set apart by the other mark, a space or an apostrophe. True is 1 and false is 0.
std::optional<double> read_numeral(std::string_view cell, Decimal mark);

}  // namespace onnxrun::toolkit
