// The program speaks in the toolkit's terms.
#pragma once

#include "core/error.h"
#include "toolkit/formats/text.h"
#include "toolkit/formats/words.h"

namespace onnxrun::cli {

using namespace toolkit;

}  // namespace onnxrun::cli
