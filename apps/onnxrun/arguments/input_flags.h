// The flags that say how files become a model's inputs.
#pragma once

#include "arguments/flags.h"
#include "toolkit/feed/options.h"

namespace onnxrun::cli {

struct InputFlags {
  FlagGroup flags();
  FlagGroup picture_flags();
  FlagGroup sound_and_table_flags();
  FlagGroup stream_flags();

  // Fails if they contradict each other or the model.
  void check(const ModelFile& model) const;

  Strings arguments;
  FeedOptions feed;
};

}  // namespace onnxrun::cli
