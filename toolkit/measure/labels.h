// The names of a model's classes.
#pragma once

#include "onnxrun.h"
#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

struct Labels {
  std::string source;  // what a message calls them
  Strings names;
  size_t blank_line = 0;  // the first that could stand for a class without a name; zero if there is none
};

// One to a line.
Labels read_labels(const std::string& path);

// Those that Ultralytics puts in a model's metadata, if it has them.
Labels labels_in(const ModelInfo& model);

}  // namespace onnxrun::toolkit
