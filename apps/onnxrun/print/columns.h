// Text in aligned columns.
#pragma once

#include "vocabulary.h"

namespace onnxrun::cli {

// Printable lines. `alignment` has an 'l' or an 'r' for each column.
std::string table(const std::vector<Strings>& rows, std::string_view alignment, std::string_view indent = "");

}  // namespace onnxrun::cli
