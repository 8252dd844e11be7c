// The flags that say what is told of results, and how they become pictures.
#pragma once

#include "arguments/flags.h"
#include "toolkit/measure/summary.h"
#include "toolkit/save/rendering.h"

namespace onnxrun::cli {

struct ResultFlags {
  std::vector<FlagGroup> groups();

  // Checks them against each other, and reads the labels.
  void settle(const ModelInfo& model);

  FindingOptions findings;
  PictureOptions pictures;
  std::string labels_path;

 private:
  bool wants_boxes_ = false;
  std::optional<BoxOptions> boxes_;
};

}  // namespace onnxrun::cli
