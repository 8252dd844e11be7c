// File names, and what is at them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

bool exists(const std::string& path);
bool is_plain_file(const std::string& path);
bool is_folder(const std::string& path);

// Of "a/b.c.PNG": "a/", "b.c" and ".png".
std::string folder_of(const std::string& path);
std::string stem_of(const std::string& path);
std::string extension_of(const std::string& path);

std::string path_in(const std::string& folder, const std::string& name);

// The names in a folder that are not hidden, in natural order.
Strings list_folder(const std::string& folder);

// Makes its parents too.
void make_folder(const std::string& folder);

// Where a symbolic link leads in the end, whether or not there is a file there. Any other path is itself.
std::string link_target(const std::string& path);

// `path` from `folder` on, as both are spelled; nothing if it lies elsewhere.
std::optional<std::string> path_below(const std::string& folder, const std::string& path);

// Equal for all the names of one file; nothing if there is no such file.
using FileId = std::pair<uint64_t, uint64_t>;
std::optional<FileId> file_id(const std::string& path);

// A tensor's name as the name of a file that is neither hidden nor in another folder.
std::string safe_file_name(const std::string& name);

}  // namespace onnxrun::toolkit
