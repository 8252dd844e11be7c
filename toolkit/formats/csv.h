// Writing comma-separated values.
#pragma once

#include "core/tensor.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::toolkit {

// Text as one field, which a spreadsheet never takes for a formula.
std::string csv_text(std::string_view text);

std::string csv_element(const Tensor& tensor, int64_t index);

// A row for each position but the last axis, and no header. A vector is one column.
void write_csv(OutputFile& file, const Tensor& tensor);

}  // namespace onnxrun::toolkit
