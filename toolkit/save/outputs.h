// Writing a run's results to files.
#pragma once

#include "toolkit/save/rendering.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::toolkit {

// Whether the path ends as that of a picture or a video that can be written, or of any file that can be.
bool names_picture(const std::string& path);
bool names_result(const std::string& path);

// Of the destinations that `targets` stand for: each has a name, or is an npz that takes all of the model's
// outputs. A folder is replaced by a file for each output, and a path of no known format is refused.
Bindings resolve_targets(Bindings targets, const ModelInfo& model);

// A file for each of `ports`: `folder`/NAME`extension`, with the names made safe and distinct.
Bindings targets_in_folder(const std::string& folder, const std::string& extension,
                           const std::vector<Port>& ports);

// Writes every target, and leaves them for the caller to commit.
std::vector<OutputFile> write_outputs(const Bindings& targets, const Results& results, const ModelInfo& model,
                                      const PictureOptions& options, const FeedOptions& feed);

}  // namespace onnxrun::toolkit
