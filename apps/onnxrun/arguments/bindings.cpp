#include "arguments/bindings.h"

#include <algorithm>

#include "process/paths.h"

namespace onnxrun::cli {
namespace {

Strings value_names(const Model& model) {
  Strings names = names_of(model.outputs);
  for (const Value& value : model.graph.values) {
    if (!value.name.empty()) names.push_back(value.name);
  }
  return names;
}

// An unknown name is kept as a name, to be refused as one, unless the whole argument makes sense as a path.
Binding split_binding(const std::string& argument, const Strings& names) {
  const auto split_at = [&](size_t at) { return Binding{argument.substr(0, at), argument.substr(at + 1)}; };
  const size_t first = argument.find('=');
  for (size_t at = first; at != std::string::npos; at = argument.find('=', at + 1)) {
    Binding named = split_at(at);
    if (contains(names, named.name) && (exists(named.path) || !exists(argument))) {
      if (named.path.empty()) fail(Fault::Usage, "\"{}\" has nothing after the \"=\"", argument);
      return named;
    }
  }
  if (first == std::string::npos || first == 0 || exists(argument) || is_folder(folder_of(argument)))
    return {"", argument};
  Binding named = split_at(first);
  const bool starts_with_folder = is_folder(folder_of(named.name)) && suggestion(named.name, names).empty();
  return starts_with_folder ? Binding{"", argument} : named;
}

}  // namespace

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

Strings required_inputs(const Model& model) {
  Strings names;
  for (const Port& port : model.inputs) {
    if (!port.has_default) names.push_back(port.name);
  }
  return names;
}

std::string describe_inputs(const Model& model) {
  Strings inputs;
  for (const Port& port : model.inputs) {
    if (!port.has_default) inputs.push_back(format("\"{}\" {}", port.name, describe_type(port)));
  }
  return inputs.empty() ? "no inputs" : join(inputs, ", ");
}

const Port& input_named(const Model& model, const std::string& name) {
  const auto port = std::ranges::find(model.inputs, name, &Port::name);
  if (port != model.inputs.end()) return *port;
  fail(Fault::Input, "there is no input \"{}\"; the model takes {}{}", name, describe_inputs(model),
       suggestion(name, names_of(model.inputs)));
}

void check_value_name(const Model& model, const std::string& name) {
  if (contains(names_of(model.outputs), name)) return;
  const Strings names = value_names(model);
  if (contains(names, name)) return;
  fail(Fault::Usage,
       "there is no output or other value \"{}\" (start a path that holds \"=\" with ./); the outputs are "
       "{}{}",
       name, join(names_of(model.outputs), ", "), suggestion(name, names));
}

Bindings bind_inputs(const Strings& arguments, const Model& model) {
  Bindings bindings;
  const Strings names = names_of(model.inputs);
  for (const std::string& argument : arguments) {
    const Binding& binding = bindings.emplace_back(split_binding(argument, names));
    if (!binding.name.empty()) input_named(model, binding.name);
  }
  return bindings;
}

Bindings bind_values(const Strings& arguments, const Model& model) {
  Bindings bindings;
  for (const std::string& argument : arguments) {
    const Binding& binding = bindings.emplace_back(split_binding(argument, value_names(model)));
    if (!binding.name.empty()) check_value_name(model, binding.name);
  }
  return bindings;
}

void name_outputs_in_order(Bindings& bindings, const Model& model, bool (*for_all)(const std::string&)) {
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

}  // namespace onnxrun::cli
