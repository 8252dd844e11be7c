// Arguments of the form [NAME=]FILE, in which a name and a path may each hold "=".
#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace onnxrun::cli {

struct Binding {
  std::string name;  // empty if it goes by position
  std::string path;
};
using Bindings = std::vector<Binding>;

Strings names_of(const std::vector<Port>& ports);

// The inputs that have no initializer, in order.
Strings required_inputs(const Model& model);

// `"x" float32[N, 3], "mask" bool[N]`
std::string describe_inputs(const Model& model);

// These fail, with a suggestion, if the model has no such name.
const Port& input_named(const Model& model, const std::string& name);
void check_value_name(const Model& model, const std::string& name);

Bindings bind_inputs(const Strings& arguments, const Model& model);

// For --output and --expect, whose names may be those of any values.
Bindings bind_values(const Strings& arguments, const Model& model);

// Gives each binding that has no name, and is not `for_all`, the next output that no other one names.
void name_outputs_in_order(Bindings& bindings, const Model& model, bool (*for_all)(const std::string& path));

}  // namespace onnxrun::cli
