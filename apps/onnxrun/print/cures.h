// Puts an error's cure in the words of the program's flags.
#pragma once

#include "vocabulary.h"

namespace onnxrun::cli {

std::string message_of(const Error& error);

}  // namespace onnxrun::cli
