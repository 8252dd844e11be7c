#include "toolkit/check/expectations.h"

#include <algorithm>

#include "toolkit/feed/adapt.h"
#include "toolkit/feed/source.h"
#include "toolkit/formats/maps.h"
#include "toolkit/formats/npz.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

NamedTensors read_expected(const Binding& binding, const ModelFile& file) {
  const ModelInfo& model = file.info();
  const Source source(binding.path);
  if (source.format() != Source::Format::Npz)
    return {{binding.name, source.tensor(output_named(model, binding.name))}};
  NamedTensors arrays = read_npz(source.file()->bytes());
  if (arrays.size() == 1 && !binding.name.empty()) return {{binding.name, arrays.front().tensor}};
  if (arrays.size() == 1 && arrays.front().name == "arr_0" && model.outputs.size() == 1)
    arrays.front().name = model.outputs.front().name;
  std::erase_if(
      arrays, [&](const NamedTensor& array) { return !binding.name.empty() && array.name != binding.name; });
  if (arrays.empty()) fail(Fault::Input, "holds no array to compare with");
  for (const NamedTensor& array : arrays) check_value_name(file, array.name);
  return arrays;
}

}  // namespace

NamedTensors read_expectations(Bindings files, const ModelFile& model) {
  name_outputs_in_order(files, model.info(),
                        [](const std::string& path) { return extension_of(path) == ".npz"; });
  NamedTensors expectations;
  for (const Binding& binding : files) {
    const NamedTensors found =
        with_context([&] { return binding.path; }, [&] { return read_expected(binding, model); });
    expectations.insert(expectations.end(), found.begin(), found.end());
  }
  return expectations;
}

Comparison compare_with_expected(Tensor actual, Tensor expected, const Tolerance& tolerance) {
  if (expected.kind() == Kind::Tensor) actual = as_table(actual);
  if (actual.kind() != Kind::Tensor || expected.kind() != Kind::Tensor)
    return compare(actual, expected, tolerance);
  Shape batched = expected.shape();
  batched.insert(batched.begin(), 1);
  if (batched == actual.shape()) expected = expected.reshaped(batched);

  const bool are_reals = is_float(actual.dtype()) && expected.dtype() != DataType::String;
  if (are_reals && actual.shape() == expected.shape()) return compare_as_reals(actual, expected, tolerance);
  return compare(actual, convert_safely(expected, actual.dtype()), tolerance);
}

}  // namespace onnxrun::toolkit
