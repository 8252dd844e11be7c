#include "batch/result_files.h"

#include <unistd.h>

#include "toolkit/picture/video.h"
#include "toolkit/save/outputs.h"
#include "toolkit/system/output_file.h"
#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

// The outputs that may be pictures, by what the model declares.
std::vector<Port> picture_outputs(const ModelInfo& model) {
  std::vector<Port> ports = model.outputs;
  std::erase_if(ports, [](const Port& port) { return port.shape && port.shape->size() < 3; });
  return ports.empty() ? model.outputs : ports;
}

}  // namespace

ResultFiles::ResultFiles(const Bindings& destinations, const std::string& format, const ModelInfo& model,
                         bool as_one_picture) {
  const std::string extension = "." + format;
  for (const auto& [value, folder] : destinations) {
    const bool is_file =
        !is_folder(folder) && names_result(folder) && (folder == "-" || !extension_of(folder).empty());
    const bool is_picture = is_file || names_picture("result" + extension);
    std::vector<Port> ports = is_picture ? picture_outputs(model) : model.outputs;
    if (!value.empty()) ports.assign(1, {.name = value});
    if (is_file && can_write_video(folder) && !ports.empty()) {
      if (!exists(folder) && access((folder_of(folder) + ".").c_str(), W_OK) != 0) fail_to_write(folder);
      files_.push_back({ports.front().name, "", folder});
      continue;
    }
    if (is_file)
      fail(Fault::Usage, "--output of a batch is a folder, and {} looks like a file; for a table use --csv",
           folder);
    make_folder(folder);
    if (access(folder.c_str(), W_OK) != 0)
      fail(Fault::Run, "cannot write in {}: {}", folder, std::strerror(errno));
    if (format == "npz") {
      files_.push_back({value, folder, extension});
      continue;
    }
    if (is_picture && as_one_picture) ports.resize(1);
    const bool is_alone = ports.size() == 1 && std::ranges::count(destinations, folder, &Binding::path) == 1;
    for (const auto& [name, file] : targets_in_folder("", extension, ports))
      files_.push_back({name, folder, is_alone ? extension_of(file) : "." + file});
  }
}

Strings ResultFiles::folders() const {
  Strings folders;
  for (const File& file : files_) folders.push_back(file.folder);
  return folders;
}

Bindings ResultFiles::select(const std::string& stem, bool videos) const {
  Bindings targets;
  for (const auto& [value, folder, suffix] : files_) {
    const std::string path = folder.empty() ? suffix : path_in(folder, stem + suffix);
    if (can_write_video(path) != videos) continue;
    if (stem.find('/') != std::string::npos) make_folder(folder_of(path));
    targets.push_back({value, path});
  }
  return targets;
}

}  // namespace onnxrun::cli
