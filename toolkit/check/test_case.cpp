#include "toolkit/check/test_case.h"

#include <algorithm>
#include <set>

#include "core/system/mapped_file.h"
#include "toolkit/formats/pb.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

struct Contents {
  std::string model;
  Strings data_sets;
  Strings other_folders;
};

Contents read_contents(const std::string& folder) {
  Contents contents;
  for (const std::string& name : list_folder(folder)) {
    const std::string path = path_in(folder, name);
    if (is_folder(path)) {
      (name.starts_with("test_data_set_") ? contents.data_sets : contents.other_folders).push_back(path);
    } else if (stem_of(name) == "model") {
      // Weights may lie beside the model, as model.data or the like.
      const bool is_model = contains({".onnx", ".prototxt", ".textproto", ".pbtxt"}, extension_of(name));
      if (contents.model.empty() || (is_model && extension_of(contents.model) != ".onnx"))
        contents.model = path;
    }
  }
  return contents;
}

void search(const std::string& folder, std::set<std::optional<FileId>>& visited, Strings& cases) {
  if (!visited.insert(file_id(folder)).second) return;
  const Contents contents = read_contents(folder);
  if (!contents.model.empty() && !contents.data_sets.empty()) return cases.push_back(folder);
  for (const std::string& inner : contents.other_folders) search(inner, visited, cases);
}

Strings numbered_files(const std::string& data_set, std::string_view role) {
  Strings paths;
  for (const std::string& name : list_folder(data_set)) {
    if (name.starts_with(role) && name.ends_with(".pb")) paths.push_back(path_in(data_set, name));
  }
  return paths;
}

NamedTensor read_value(const std::string& path, const Port& port) {
  NamedTensor value;
  with_context(
      [&] { return path; },
      [&] { value.tensor = read_pb(map_file(path, Fault::Input)->bytes(), form_of(port), &value.name); });
  return value;
}

// The files go by their own names if those are all the model's, and otherwise by position.
NamedTensors read_inputs(const std::string& data_set, const ModelInfo& model) {
  std::vector<Port> ports = model.inputs;
  std::ranges::stable_partition(ports, [](const Port& port) { return !port.has_default; });
  const Strings paths = numbered_files(data_set, "input_");
  if (paths.size() > ports.size()) {
    fail(Fault::Input, "there are {}, but the model has {}", counted(paths.size(), "input file"),
         counted(ports.size(), "input"));
  }
  NamedTensors inputs;
  std::set<std::string> known_names;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string& name = inputs.emplace_back(read_value(paths[i], ports[i])).name;
    if (std::ranges::find(ports, name, &Port::name) != ports.end()) known_names.insert(name);
  }
  if (known_names.size() == inputs.size()) return inputs;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].name = ports[i].name;
  return inputs;
}

void check_data_set(const std::string& data_set, const Session& session, const Tolerance& tolerance,
                    const RunFunction& run) {
  const std::vector<Port>& ports = session.info().outputs;
  const Strings paths = numbered_files(data_set, "output_");
  if (paths.size() != ports.size()) {
    fail(Fault::Input, "there are {}, but the model has {}", counted(paths.size(), "output file"),
         counted(ports.size(), "output"));
  }
  const NamedTensors outputs = run(session, read_inputs(data_set, session.info()), {});
  for (size_t i = 0; i < ports.size(); ++i) {
    Port port = ports[i];
    port.is_sequence |=
        outputs[i].tensor.kind() == Kind::Sequence;  // a model need not declare its outputs' types
    if (const Tensor& map = outputs[i].tensor; map.kind() == Kind::Map) {
      port.key_dtype = map.keys().dtype();
      port.is_sequence = map.rank() == 2;
    }
    const Comparison comparison = compare(outputs[i].tensor, read_value(paths[i], port).tensor, tolerance);
    if (!comparison.matches()) fail(Fault::Run, "output \"{}\": {}", port.name, comparison.problem);
  }
}

}  // namespace

Strings find_test_cases(const std::string& folder) {
  Strings cases;
  std::set<std::optional<FileId>> visited;
  search(folder, visited, cases);
  return cases;
}

void check_test_case(const std::string& folder, const Options& options, const Tolerance& tolerance,
                     const RunFunction& run) {
  const Contents contents = read_contents(folder);
  const Session session(contents.model, options);
  for (const std::string& data_set : contents.data_sets) {
    const auto check = [&] { check_data_set(data_set, session, tolerance, run); };
    contents.data_sets.size() == 1 ? check() : with_context([&] { return stem_of(data_set); }, check);
  }
}

}  // namespace onnxrun::toolkit
