#include "runtime/inputs.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>

#include "core/system/threads.h"
#include "runtime/runner.h"

namespace onnxrun {
namespace {

bool fits(const Port& port, const Tensor& tensor) {
  if (tensor.kind() == Kind::None) return port.is_optional;
  const bool has_type = port.dtype != DataType::Undefined;
  if (has_type && port.is_sequence != (tensor.kind() == Kind::Sequence)) return false;
  if (tensor.kind() == Kind::Sequence) {
    return !has_type || std::ranges::all_of(tensor.elements(),
                                            [&](const Tensor& item) { return item.dtype() == port.dtype; });
  }
  if (has_type && tensor.dtype() != port.dtype) return false;
  return !port.shape ||
         std::ranges::equal(*port.shape, tensor.shape(), [](const Dimension& wanted, int64_t size) {
           return wanted.is_free() || wanted.size == size;
         });
}

std::string list_inputs(const Model& model) {
  std::string list;
  for (const Port& port : model.inputs) {
    if (!port.initializer)
      list += format("{}\"{}\" {}", list.empty() ? "" : ", ", port.name, describe_type(port));
  }
  return list.empty() ? "none" : list;
}

}  // namespace

void check_input(const Port& port, const Tensor& tensor) {
  if (fits(port, tensor)) return;
  fail(Fault::Input, "input \"{}\": the model wants {}, but got {}", port.name, describe_type(port),
       tensor.type());
}

std::vector<std::optional<Tensor>> bind_inputs(const Model& model, const NamedTensors& given) {
  std::vector<std::optional<Tensor>> bound(model.inputs.size());
  for (const auto& [name, tensor] : given) {
    const size_t index = std::ranges::find(model.inputs, name, &Port::name) - model.inputs.begin();
    if (index == bound.size())
      fail(Fault::Input, "there is no input \"{}\"; the model takes {}", name, list_inputs(model));
    if (bound[index]) fail(Fault::Input, "input \"{}\" is given twice", name);
    const Port& port = model.inputs[index];
    check_input(port, tensor);
    const bool lacks_type = tensor.kind() == Kind::Sequence && tensor.elements().empty();
    bound[index] =
        lacks_type && port.dtype != DataType::Undefined ? Tensor::sequence(port.dtype, {}) : tensor.aligned();
  }
  for (size_t index = 0; index < bound.size(); ++index) {
    const Port& port = model.inputs[index];
    if (bound[index] || port.initializer) continue;
    if (!port.is_optional)
      fail(Fault::Input, "input \"{}\" is missing; the model takes {}", port.name, list_inputs(model));
    bound[index] = Tensor();
  }
  return bound;
}

void blame_conflicting_dimensions(const Model& model, const NamedTensors& given, const Error& failure) {
  std::map<std::string, std::pair<std::string, int64_t>> first_uses;
  for (const auto& [name, tensor] : given) {
    const auto& declared = std::ranges::find(model.inputs, name, &Port::name)->shape;
    for (int64_t axis = 0; declared && axis < tensor.rank(); ++axis) {
      const std::string& dimension = (*declared)[axis].name;
      const int64_t size = tensor.shape()[axis];
      const auto& [other, other_size] = first_uses.try_emplace(dimension, name, size).first->second;
      if (dimension.empty() || size == other_size) continue;
      fail(Fault::Input, "the dimension \"{}\" is {} in input \"{}\" but {} in input \"{}\": {}", dimension,
           other_size, other, size, name, failure.what());
    }
  }
}

bool has_nan_or_infinity(const Tensor& tensor) {
  if (tensor.kind() != Kind::Tensor || tensor.dtype() != DataType::Float32) return false;
  constexpr uint32_t kExponent = 0x7f800000;
  constexpr uint32_t kExponentUnit = 0x00800000;
  const auto* values = tensor.data<float>();
  std::atomic<bool> found = false;
  parallel_ranges(tensor.count(), 1, [&](int64_t begin, int64_t end) {
    // Only a full exponent carries into the sign bit.
    uint32_t carries = 0;
    for (int64_t i = begin; i < end; ++i)
      carries |= (std::bit_cast<uint32_t>(values[i]) & kExponent) + kExponentUnit;
    if (carries >> 31 != 0) found = true;
  });
  return found;
}

}  // namespace onnxrun
