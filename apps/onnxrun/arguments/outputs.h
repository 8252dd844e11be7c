// Writing a run's results to files.
#pragma once

#include "arguments/inputs.h"
#include "toolkit/formats/output_file.h"

namespace onnxrun::cli {

// Of the destinations that `targets` stand for: each has a name, or is an npz that takes all of the model's
// outputs. A folder is replaced by a file for each output, and a path of no known format is refused.
Bindings resolve_targets(Bindings targets, const Model& model);

// A file for each of `ports`: `folder`/NAME`extension`, with the names made safe and distinct.
Bindings targets_in_folder(const std::string& folder, const std::string& extension,
                           const std::vector<Port>& ports);

// The model's outputs, and then the other values that `bindings` name. Empty if there are no others.
Strings values_to_request(const Bindings& bindings, const Model& model);

const Tensor& result_named(const NamedTensors& results, const std::string& name);

// Writes every target, and leaves them for the caller to commit. `overlay` is the picture under heat maps, or
// null.
std::vector<OutputFile> write_outputs(const Bindings& targets, const NamedTensors& results,
                                      const Model& model, const InputOptions& options,
                                      const MappedFile* overlay);

// The picture for --overlay. Fails if no input is one.
const MappedFile* overlay_picture(const Inputs& inputs);

}  // namespace onnxrun::cli
