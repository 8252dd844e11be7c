#include "arguments/expectations.h"

#include <algorithm>

#include "arguments/inputs.h"
#include "process/paths.h"
#include "toolkit/feed/adapt.h"

namespace onnxrun::cli {
namespace {

NamedTensors read_expected(const Binding& binding, const Model& model) {
  const Source source(binding.path);
  if (source.format() != Source::Format::Npz) {
    const auto port = std::ranges::find(model.outputs, binding.name, &Port::name);
    return {{binding.name, source.tensor(port == model.outputs.end() ? Port() : *port)}};
  }
  NamedTensors arrays = read_npz(source.file()->bytes());
  if (arrays.size() == 1 && !binding.name.empty()) return {{binding.name, arrays.front().tensor}};
  if (arrays.size() == 1 && arrays.front().name == "arr_0" && model.outputs.size() == 1)
    arrays.front().name = model.outputs.front().name;
  std::erase_if(
      arrays, [&](const NamedTensor& array) { return !binding.name.empty() && array.name != binding.name; });
  if (arrays.empty()) fail(Fault::Input, "holds no array to compare with");
  for (const NamedTensor& array : arrays) check_value_name(model, array.name);
  return arrays;
}

}  // namespace

NamedTensors read_expectations(const Strings& arguments, const Model& model) {
  Bindings bindings = bind_values(arguments, model);
  name_outputs_in_order(bindings, model,
                        [](const std::string& path) { return extension_of(path) == ".npz"; });
  NamedTensors expectations;
  for (const Binding& binding : bindings) {
    const NamedTensors found =
        with_context([&] { return binding.path; }, [&] { return read_expected(binding, model); });
    expectations.insert(expectations.end(), found.begin(), found.end());
  }
  return expectations;
}

Comparison compare_with_expected(const Tensor& actual, Tensor expected, const Tolerance& tolerance) {
  if (actual.kind() == Kind::Tensor && expected.kind() == Kind::Tensor) {
    Shape batched = expected.shape();
    batched.insert(batched.begin(), 1);
    if (batched == actual.shape()) expected = expected.reshaped(batched);
    expected = convert_safely(expected, actual.dtype());
  }
  return compare(actual, expected, tolerance);
}

}  // namespace onnxrun::cli
