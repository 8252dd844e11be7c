// How what a user has becomes a model's inputs.
#pragma once

#include <map>

#include "toolkit/formats/table.h"
#include "toolkit/picture/resample.h"
#include "toolkit/picture/tensors.h"

namespace onnxrun::toolkit {

// A new option that changes an input belongs in save/provenance.cpp too.
struct FeedOptions {
  std::optional<Layout> layout;  // of arrays
  Framing framing;
  Levels levels;
  TableOptions table;

  int64_t rate = 0;     // of sound; zero keeps the file's
  int64_t chunk = 0;    // cuts sound into parts of this many samples, and tables of this many rows
  int64_t context = 0;  // the samples before a part of sound that go with it

  // By input, the output of one item that it gets at the next. It starts as zeros unless it is given.
  std::map<std::string, std::string> carried;

  bool random = false;  // makes up the inputs that are not given
  int64_t seed = 0;
  std::map<std::string, int64_t> dimensions;
  bool shapes_only = false;  // large made-up inputs are left unfilled

  size_t memory_limit = SIZE_MAX;
};

}  // namespace onnxrun::toolkit
