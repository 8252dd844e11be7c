#include "arguments/bindings.h"

#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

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

Bindings bind_inputs(const Strings& arguments, const ModelInfo& model) {
  Bindings bindings;
  const Strings names = names_of(model.inputs);
  for (const std::string& argument : arguments) {
    const Binding& binding = bindings.emplace_back(split_binding(argument, names));
    if (!binding.name.empty()) input_named(model, binding.name);
  }
  return bindings;
}

Bindings bind_values(const Strings& arguments, const ModelFile& model) {
  Bindings bindings;
  for (const std::string& argument : arguments) {
    const Binding& binding = bindings.emplace_back(split_binding(argument, value_names(model)));
    if (!binding.name.empty()) check_value_name(model, binding.name);
  }
  return bindings;
}

}  // namespace onnxrun::cli
