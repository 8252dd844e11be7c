// The flags that say how files become a model's inputs.
#pragma once

#include <optional>

#include "arguments/flags.h"
#include "toolkit/picture/resample.h"
#include "toolkit/picture/tensors.h"

namespace onnxrun::cli {

struct InputOptions {
  Strings arguments;
  std::optional<Layout> layout;
  Framing framing;
  Levels levels;

  bool random = false;
  int64_t seed = 0;
  std::vector<std::pair<std::string, int64_t>> dimensions;
  bool shapes_only = false;  // large made-up inputs are left unfilled

  FlagGroup flags(
      const std::string& value = "[NAME=]FILE",
      const std::string& help = "Repeatable. npy, npz, pb, JPEG, PNG, - for stdin, or a literal: 1.5, [1,2]");
  FlagGroup picture_flags();
};

}  // namespace onnxrun::cli
