// Gathers the results of a file's parts into one file for each target: a video, or their arrays joined.
#pragma once

#include <list>

#include "toolkit/picture/video.h"
#include "toolkit/save/outputs.h"

namespace onnxrun::toolkit {

// What one part adds to the targets.
struct Contribution {
  std::vector<VideoFrame> frames;  // for each video
  NamedTensors values;
};

// Several threads may make these at once. `time` is the part's.
Contribution contribution_to(const Bindings& targets, const Results& results, double time,
                             const ModelInfo& model, const PictureOptions& options, const FeedOptions& feed);

class Gathering {
 public:
  // Videos get the sound of `source`.
  Gathering(const Bindings& targets, const std::string& source, size_t memory_limit);

  void add(const Contribution& part);

  // The values are joined along their first axis. Leaves the files for the caller to commit.
  std::vector<OutputFile> finish(const ModelInfo& model);

 private:
  Bindings array_targets_;
  std::list<VideoWriter> videos_;
  std::map<std::string, Tensors> values_;
  size_t room_;
};

}  // namespace onnxrun::toolkit
