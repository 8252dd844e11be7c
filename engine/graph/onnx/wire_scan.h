// Keeps weights out of protobuf's hands, since it would copy them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/system/mapped_file.h"

namespace onnxrun {

// A copy of a binary ModelProto in which each tensor's raw_data holds only the place of its elements in
// `file`. Nothing if the file is not well-formed protobuf. Refuses one that is beyond the limits.
std::optional<std::string> strip_tensor_data(Bytes file);

// The bytes that the raw_data of a stripped tensor stands for.
Bytes stripped_data(std::string_view raw_data, Bytes file);

}  // namespace onnxrun
