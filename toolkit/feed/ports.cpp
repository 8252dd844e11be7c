#include "toolkit/feed/ports.h"

#include <algorithm>

namespace onnxrun::toolkit {

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

Strings required_inputs(const ModelInfo& model) {
  Strings names;
  for (const Port& port : model.inputs) {
    if (!port.has_default) names.push_back(port.name);
  }
  return names;
}

std::string describe_inputs(const ModelInfo& model) {
  Strings inputs;
  for (const Port& port : model.inputs) {
    if (!port.has_default) inputs.push_back(format("\"{}\" {}", port.name, describe_type(port)));
  }
  return inputs.empty() ? "no inputs" : join(inputs, ", ");
}

const Port& input_named(const ModelInfo& model, const std::string& name) {
  const auto port = std::ranges::find(model.inputs, name, &Port::name);
  if (port != model.inputs.end()) return *port;
  fail(Fault::Input, "there is no input \"{}\"; the model takes {}{}", name, describe_inputs(model),
       suggestion(name, names_of(model.inputs)));
}

Strings value_names(const ModelFile& model) {
  Strings names = names_of(model.info().outputs);
  GraphInfo graph = model.graph();
  for (std::string& name : graph.values) {
    if (!name.empty()) names.push_back(std::move(name));
  }
  return names;
}

void check_value_name(const ModelFile& model, const std::string& name) {
  const Strings outputs = names_of(model.info().outputs);
  if (contains(outputs, name)) return;
  const Strings names = value_names(model);
  if (contains(names, name)) return;
  fail(Fault::Usage,
       "there is no output or other value \"{}\" (start a path that holds \"=\" with ./); the outputs are "
       "{}{}",
       name, join(outputs, ", "), suggestion(name, names));
}

Port output_named(const ModelInfo& model, const std::string& name) {
  const auto port = std::ranges::find(model.outputs, name, &Port::name);
  return port == model.outputs.end() ? Port{name} : *port;
}

void name_outputs_in_order(Bindings& bindings, const ModelInfo& model, bool (*for_all)(const std::string&)) {
  Strings unnamed = names_of(model.outputs);
  for (const Binding& binding : bindings) std::erase(unnamed, binding.name);
  auto next = unnamed.begin();
  for (Binding& binding : bindings) {
    if (!binding.name.empty() || for_all(binding.path)) continue;
    if (next == unnamed.end()) {
      fail(Fault::Usage, "no output is left for {}: the model has only {}; write NAME=FILE", binding.path,
           join(names_of(model.outputs), ", "));
    }
    binding.name = *next++;
  }
}

Strings values_to_request(const Bindings& bindings, const ModelInfo& model) {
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

}  // namespace onnxrun::toolkit
