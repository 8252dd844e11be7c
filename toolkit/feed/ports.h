// A model's inputs and values by name, and the files that go with them.
#pragma once

#include "core/tensor.h"
#include "onnxrun.h"
#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

// A file, or a literal, and the value that it is for.
struct Binding {
  std::string name;  // empty if it goes by position
  std::string path;
};
using Bindings = std::vector<Binding>;

Strings names_of(const std::vector<Port>& ports);

// The inputs that have no default, in order.
Strings required_inputs(const ModelInfo& model);

// `"x" float32[N, 3], "mask" bool[N]`
std::string describe_inputs(const ModelInfo& model);

// The outputs, and then every named value of the main graph.
Strings value_names(const ModelFile& model);

// These fail, with a suggestion, if the model has no such name.
const Port& input_named(const ModelInfo& model, const std::string& name);
void check_value_name(const ModelFile& model, const std::string& name);

// The declaration of an output. Any other value has an empty one.
Port output_named(const ModelInfo& model, const std::string& name);

// Gives each binding that has no name, and is not `for_all`, the next output that no other one names.
void name_outputs_in_order(Bindings& bindings, const ModelInfo& model,
                           bool (*for_all)(const std::string& path));

// The model's outputs, and then the other values that `bindings` name. Empty if there are no others.
Strings values_to_request(const Bindings& bindings, const ModelInfo& model);

const Tensor& result_named(const NamedTensors& results, const std::string& name);

}  // namespace onnxrun::toolkit
