// Folders in ONNX's test layout: a model beside test_data_set_*/ with input_N.pb and output_N.pb.
#pragma once

#include <string>

#include "toolkit/check/compare.h"
#include "toolkit/check/run.h"
#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

// The cases at or below `folder`, in natural order.
Strings find_test_cases(const std::string& folder);

// Fails with the reason unless every data set gives its outputs.
void check_test_case(const std::string& folder, const Options& options, const Tolerance& tolerance,
                     const RunFunction& run);

}  // namespace onnxrun::toolkit
