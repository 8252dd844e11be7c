#include "toolkit/save/outputs.h"

#include <algorithm>
#include <set>

#include "toolkit/formats/csv.h"
#include "toolkit/formats/maps.h"
#include "toolkit/formats/npy.h"
#include "toolkit/formats/npz.h"
#include "toolkit/formats/pb.h"
#include "toolkit/picture/painting.h"
#include "toolkit/picture/video.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

bool names_folder(const std::string& path) { return path.ends_with('/') || is_folder(path); }

// Standard output and devices take npy.
std::string format_of(const std::string& path) {
  const std::string extension = extension_of(path);
  return path == "-" || (extension.empty() && path.starts_with("/dev/")) ? ".npy" : extension;
}

// An npz holds arrays alone: a sequence goes in as NAME.0, NAME.1 and so on, and None is left out.
void add_arrays(const std::string& name, const Tensor& tensor, NamedTensors& arrays) {
  if (as_table(tensor).kind() == Kind::Tensor) arrays.push_back({name, as_table(tensor)});
  if (tensor.kind() != Kind::Sequence) return;
  for (size_t i = 0; i < tensor.elements().size(); ++i)
    add_arrays(format("{}.{}", name, i), tensor.elements()[i], arrays);
}

// Those that go into the archive at `path`.
Strings names_for(const std::string& path, const Bindings& targets, const ModelInfo& model) {
  Strings names;
  for (const Binding& target : targets) {
    if (target.path != path) continue;
    std::ranges::copy(target.name.empty() ? names_of(model.outputs) : Strings{target.name},
                      std::back_inserter(names));
  }
  return names;
}

void write_picture(OutputFile& file, const Rendering& rendering) {
  if (can_write_video(file.path()))
    fail(Fault::Usage, "{} is a video, and needs an input that is one", file.path());
  if (extension_of(file.path()) == ".png")
    return write_png(file, rendering.picture, rendering.holds_classes ? &class_palette() : nullptr);
  write_jpeg(file, rendering.holds_classes ? rendering.rgb() : rendering.picture);
}

void write_array(OutputFile& file, const Tensor& tensor, const Port& port) {
  const std::string kind = format_of(file.path());
  if (kind == ".pb") return file.write(write_pb(tensor, port.name, form_of(port)));
  if (kind == ".csv") return write_csv(file, as_table(tensor));
  const NpyParts parts = encode_npy(as_table(tensor));
  file.write(parts.header);
  file.write(parts.data());
}

}  // namespace

bool names_picture(const std::string& path) {
  return contains({".png", ".jpg", ".jpeg"}, extension_of(path)) || can_write_video(path);
}

bool names_result(const std::string& path) {
  return contains({".npy", ".npz", ".pb", ".csv"}, format_of(path)) || names_picture(path);
}

Bindings targets_in_folder(const std::string& folder, const std::string& extension,
                           const std::vector<Port>& ports) {
  Bindings targets;
  std::set<std::string> taken;
  for (const Port& port : ports) {
    const std::string stem = safe_file_name(port.name);
    std::string unique = stem;
    for (int number = 2; !taken.insert(unique).second; ++number) unique = format("{}_{}", stem, number);
    targets.push_back(
        {port.name,
         path_in(folder,
                 unique + (port.is_sequence && port.key_dtype == DataType::Undefined ? ".pb" : extension))});
  }
  return targets;
}

Bindings resolve_targets(Bindings targets, const ModelInfo& model) {
  name_outputs_in_order(targets, model, [](const std::string& path) {
    return names_folder(path) || format_of(path) == ".npz";
  });
  Bindings resolved;
  for (const Binding& target : targets) {
    if (!names_folder(target.path)) {
      resolved.push_back(target);
    } else if (!target.name.empty()) {
      resolved.push_back({target.name, path_in(target.path, safe_file_name(target.name) + ".npy")});
    } else {
      std::ranges::copy(targets_in_folder(target.path, ".npy", model.outputs), std::back_inserter(resolved));
    }
  }
  for (const auto& [name, path] : resolved) {
    if (!names_result(path)) {
      fail(Fault::Usage,
           "cannot tell what to write to {}: end it in .npy, .npz, .pb, .csv, .png, .jpg or .mp4, or in / "
           "for a folder",
           path);
    }
    if (format_of(path) != ".npz" && path != "/dev/null" && path != "-" &&
        std::ranges::count(resolved, path, &Binding::path) > 1) {
      fail(Fault::Usage, "two outputs would be written to {}; only an .npz holds several", path);
    }
  }
  return resolved;
}

std::vector<OutputFile> write_outputs(const Bindings& targets, const Results& results, const ModelInfo& model,
                                      const PictureOptions& options, const FeedOptions& feed) {
  std::vector<OutputFile> files;
  for (const auto& [name, path] : targets) {
    if (names_picture(path)) {
      write_picture(files.emplace_back(path), render(results, name, options, feed));
    } else if (format_of(path) != ".npz") {
      write_array(files.emplace_back(path), value_to_save(results, name, options, feed),
                  output_named(model, name));
    } else if (std::ranges::count(files, path, &OutputFile::path) == 0) {
      NamedTensors arrays;
      for (const std::string& member : names_for(path, targets, model))
        add_arrays(member, value_to_save(results, member, options, feed), arrays);
      write_npz(files.emplace_back(path), arrays);
    }
  }
  return files;
}

}  // namespace onnxrun::toolkit
