// Reading a model's inputs from files.
#pragma once

#include "toolkit/feed/parts.h"

namespace onnxrun::toolkit {

// The picture that an input was made from, for results that lie on it.
struct SourcePicture {
  Picture rgb() const;  // of 8 bits

  std::shared_ptr<const MappedFile>
      file;                      // decoded again if it is needed, which spares memory during the run
  std::optional<Picture> frame;  // of a video, in place of the file
  Placement placement;
  int64_t channels = 0;  // that the model took
};

struct Inputs {
  NamedTensors tensors;
  size_t given = 0;                      // the rest are made up
  std::optional<SourcePicture> picture;  // the first
  bool has_sound = false;
  bool has_table = false;
  Strings guessed;  // the free dimensions of made-up inputs that were taken as 1
};

// What a file may go to: the input that it has the `name` of, or else those that are neither `given` nor
// carried.
std::vector<Port> open_ports(const ModelInfo& model, const std::string& name, const Strings& given,
                             const FeedOptions& options);

// Gives every input that the model needs, or fails.
Inputs read_inputs(const ModelInfo& model, const Bindings& bindings, const FeedOptions& options,
                   const Part* part = nullptr);

}  // namespace onnxrun::toolkit
