// Bounds on what a file may ask for, far above real use. docs/limits.md lists them for users.
#pragma once

#include <cstdint>

namespace onnxrun::limits {

inline constexpr int64_t kRank = 32;
inline constexpr int64_t kNesting = 30;  // subgraphs within subgraphs, functions within functions
inline constexpr int64_t kNodes = 2'000'000;
inline constexpr int64_t kElements = int64_t{1} << 48;  // in one tensor, counting an empty axis as 1
inline constexpr int64_t kPixels = int64_t{1} << 28;
inline constexpr int kThreads = 1024;

}  // namespace onnxrun::limits
