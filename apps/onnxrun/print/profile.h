// A profile as text.
#pragma once

#include "toolkit/measure/profile.h"
#include "vocabulary.h"

namespace onnxrun::cli {

// Each step's median time, and the totals by kernel.
std::string profile_text(const Profile& profile);

}  // namespace onnxrun::cli
