// Where a batch's --output and --format put each item's results.
#pragma once

#include "batch/items.h"

namespace onnxrun::cli {

class ResultFiles {
 public:
  // Makes the folders. With `as_one_picture` there is one file for each item, whatever the model's outputs.
  ResultFiles(const Bindings& destinations, const std::string& format, const ModelInfo& model,
              bool as_one_picture);

  bool empty() const { return files_.empty(); }
  Strings folders() const;

  // Each of these makes the folders that `stem` names. A file that is cut into parts has its videos, and each
  // part the other targets.
  Bindings targets_for(const std::string& stem) const { return select(stem, false); }
  Bindings videos_for(const std::string& stem) const { return select(stem, true); }

 private:
  // At `folder`/STEM`suffix`; or, without a folder, the one video at `suffix`.
  struct File {
    std::string value;
    std::string folder;
    std::string suffix;
  };

  Bindings select(const std::string& stem, bool videos) const;

  std::vector<File> files_;
};

}  // namespace onnxrun::cli
