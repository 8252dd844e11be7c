// Naming a file that was given in place of a model.
#pragma once

#include <string_view>

namespace onnxrun {

// Fails, saying what the file is and what to do about it, if it is of a kind that is known not to be a model.
void refuse_if_foreign(std::string_view contents);

// Also what can stand where a model's external data should be.
bool is_lfs_pointer(std::string_view contents);

}  // namespace onnxrun
