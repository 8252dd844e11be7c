// Folders in ONNX's test layout: a model beside test_data_set_*/ with input_N.pb and output_N.pb.
#pragma once

#include <string>

#include "print/words.h"
#include "toolkit/check/compare.h"

namespace onnxrun::cli {

// The cases at or below `folder`, in natural order.
Strings find_test_cases(const std::string& folder);

// Fails with the reason unless every data set gives its outputs.
void check_test_case(const std::string& folder, const Options& options, const Tolerance& tolerance);

}  // namespace onnxrun::cli
