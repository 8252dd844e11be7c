// Numbers that change with a text, or with what a file holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace onnxrun::toolkit {

using Digest = uint64_t;

Digest digest_of(std::string_view text, Digest earlier = 0);

// Nothing unless it is a plain file that can be read. A large file is read once, for as long as it is
// unchanged.
std::optional<Digest> digest_of_file(const std::string& path);

}  // namespace onnxrun::toolkit
