// The files of a batch: those in a folder or a tree, and those that match a pattern.
#pragma once

#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

struct FoundFiles {
  Strings paths;     // in natural order
  std::string root;  // of a tree, with which its paths start
  bool is_tree = false;
  Strings other_files;  // what was passed over
  Strings other_folders;
};

// Arrays and pictures; where there are none, sound and video; and else tables. So the notes and labels that
// lie beside the data are left alone. A search never enters the `avoided` folders.
FoundFiles files_in(const std::string& folder, bool recursive, const Strings& avoided);

// As a shell would expand it. `**` stands for any depth of folders, and makes it a tree.
FoundFiles files_matching(const std::string& pattern, const Strings& avoided);

bool is_pattern(const std::string& text);

}  // namespace onnxrun::toolkit
