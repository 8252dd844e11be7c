#include "arguments/outputs.h"

#include <algorithm>
#include <set>

#include "process/paths.h"
#include "toolkit/formats/csv.h"
#include "toolkit/formats/maps.h"
#include "toolkit/formats/npy.h"
#include "toolkit/formats/pb.h"

namespace onnxrun::cli {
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

void write_archive(OutputFile& file, const Bindings& targets, const NamedTensors& results,
                   const Model& model) {
  NamedTensors arrays;
  for (const Binding& target : targets) {
    if (target.path != file.path()) continue;
    for (const std::string& name : target.name.empty() ? names_of(model.outputs) : Strings{target.name}) {
      add_arrays(name, result_named(results, name), arrays);
    }
  }
  write_npz(file, arrays);
}

PbForm form_of(const std::string& name, const Model& model) {
  const auto port = std::ranges::find(model.outputs, name, &Port::name);
  return port == model.outputs.end() ? PbForm() : PbForm{port->is_sequence, port->is_optional};
}

}  // namespace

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

Bindings resolve_targets(Bindings targets, const Model& model) {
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
    if (!contains({".npy", ".npz", ".pb", ".csv", ".png"}, format_of(path))) {
      fail(Fault::Usage,
           "cannot tell what to write to {}: end it in .npy, .npz, .pb, .csv or .png, or in / for a folder",
           path);
    }
    if (format_of(path) != ".npz" && path != "/dev/null" && path != "-" &&
        std::ranges::count(resolved, path, &Binding::path) > 1) {
      fail(Fault::Usage, "two outputs would be written to {}; only an .npz holds several", path);
    }
  }
  return resolved;
}

Strings values_to_request(const Bindings& bindings, const Model& model) {
  Strings names = names_of(model.outputs);
  for (const Binding& binding : bindings) {
    if (!binding.name.empty() && !contains(names, binding.name)) names.push_back(binding.name);
  }
  return names.size() == model.outputs.size() ? Strings() : names;
}

const Tensor& result_named(const NamedTensors& results, const std::string& name) {
  const auto result = std::ranges::find(results, name, &NamedTensor::name);
  if (result == results.end()) fail(Fault::Run, "the run gave no value \"{}\"", name);
  return result->tensor;
}

std::vector<OutputFile> write_outputs(const Bindings& targets, const NamedTensors& results,
                                      const Model& model, const InputOptions& options,
                                      const MappedFile* overlay) {
  std::vector<OutputFile> files;
  for (const auto& [name, path] : targets) {
    const std::string kind = format_of(path);
    if (kind == ".npz") {
      if (std::ranges::count(files, path, &OutputFile::path) == 0)
        write_archive(files.emplace_back(path), targets, results, model);
      continue;
    }
    OutputFile& file = files.emplace_back(path);
    const Tensor& tensor = result_named(results, name);
    if (kind == ".pb") {
      file.write(write_pb(tensor, name, form_of(name, model)));
    } else if (kind == ".csv") {
      write_csv(file, as_table(tensor));
    } else if (kind == ".png") {
      std::optional<Picture> backdrop;
      if (overlay != nullptr) backdrop = frame(read_picture(overlay->bytes(), 3), options.framing);
      write_tensor_as_png(file, tensor, options.levels, backdrop ? &*backdrop : nullptr);
    } else {
      const NpyParts parts = encode_npy(as_table(tensor));
      file.write(parts.header);
      file.write(parts.data());
    }
  }
  return files;
}

const MappedFile* overlay_picture(const Inputs& inputs) {
  if (!inputs.picture) fail(Fault::Usage, "--overlay needs an input that is a JPEG or a PNG");
  return inputs.picture.get();
}

}  // namespace onnxrun::cli
