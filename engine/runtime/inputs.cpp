#include "runtime/inputs.h"

#include <algorithm>
#include <map>

namespace onnxrun {
namespace {

bool fits(const Port& port, const Array& array) {
  using enum Array::Kind;
  if (array.kind == None) return port.is_optional;
  if (port.key_dtype != DataType::Undefined) {
    return array.kind == Map && array.parts.size() == 2 && array.parts[0].dtype == port.key_dtype &&
           array.parts[1].dtype == port.dtype;
  }
  const bool has_type = port.dtype != DataType::Undefined;
  if (has_type && array.kind != (port.is_sequence ? Sequence : Tensor)) return false;
  if (array.kind != Tensor)
    return !has_type || std::ranges::count(array.parts, port.dtype, &Array::dtype) == std::ssize(array.parts);
  if (has_type && array.dtype != port.dtype) return false;
  return !port.shape ||
         std::ranges::equal(*port.shape, array.shape, [](const Dimension& wanted, int64_t size) {
           return wanted.is_free() || wanted.size == size;
         });
}

std::string describe_value(const Array& array) {
  if (array.kind == Array::Kind::Map && array.parts.size() == 2)
    return format("map from {} to {}", array.parts[0].dtype, array.parts[1].dtype);
  if (array.kind == Array::Kind::Sequence && !array.parts.empty())
    return format("sequence of {}", array.parts[0].dtype);
  return describe_tensor(type_of(array));
}

Tensor take(const Port& port, const Array& array) {
  Tensor tensor =
      with_context([&] { return format("input \"{}\"", port.name); }, [&] { return to_tensor(array); });
  check_input(port, array);
  if (array.kind == Array::Kind::Sequence && array.parts.empty() && port.dtype != DataType::Undefined)
    return Tensor::sequence(port.dtype, {});
  return tensor.is_aligned() ? std::move(tensor) : tensor.clone();
}

}  // namespace

void check_input(const Port& port, const Array& array) {
  if (fits(port, array)) return;
  fail(Fault::Input, "input \"{}\": the model wants {}, but got {}", port.name, describe_type(port),
       describe_value(array));
}

InputBinder::InputBinder(const std::vector<Port>& ports) : ports_(ports) {
  for (size_t index = 0; index < ports.size(); ++index) positions_.emplace(ports[index].name, index);
}

std::string InputBinder::list_required() const {
  std::string list;
  for (const Port& port : ports_) {
    if (!port.has_default)
      list += format("{}\"{}\" {}", list.empty() ? "" : ", ", port.name, describe_type(port));
  }
  return list.empty() ? "none" : list;
}

std::vector<const Array*> InputBinder::match(const std::vector<Array>& given) const {
  std::vector<const Array*> matched(ports_.size());
  for (const Array& array : given) {
    if (array.name.empty()) continue;
    const auto found = positions_.find(array.name);
    if (found == positions_.end())
      fail(Fault::Input, "there is no input \"{}\"; the model takes {}", array.name, list_required());
    if (matched[found->second] != nullptr) fail(Fault::Input, "input \"{}\" is given twice", array.name);
    matched[found->second] = &array;
  }
  size_t next = 0;
  for (const Array& array : given) {
    if (!array.name.empty()) continue;
    while (next < ports_.size() && (matched[next] != nullptr || ports_[next].has_default)) ++next;
    if (next == ports_.size()) fail(Fault::Input, "too many inputs are given");
    matched[next] = &array;
  }
  return matched;
}

BoundInputs InputBinder::bind(const std::vector<Array>& given) const {
  const std::vector<const Array*> matched = match(given);
  BoundInputs bound{.is_given = std::vector<bool>(ports_.size(), true)};
  bound.tensors.reserve(given.size());
  for (size_t index = 0; index < ports_.size(); ++index) {
    const Port& port = ports_[index];
    if (matched[index] != nullptr) {
      bound.tensors.push_back(take(port, *matched[index]));
    } else if (port.has_default) {
      bound.is_given[index] = false;
    } else if (port.is_optional) {
      bound.tensors.emplace_back();
    } else {
      fail(Fault::Input, "input \"{}\" is missing; the model takes {}", port.name, list_required());
    }
  }
  return bound;
}

void InputBinder::blame_conflicting_dimensions(const BoundInputs& inputs, const Error& failure) const {
  std::map<std::string, std::pair<std::string, int64_t>> first_uses;
  auto next = inputs.tensors.begin();
  for (size_t index = 0; index < ports_.size(); ++index) {
    if (!inputs.is_given[index]) continue;
    const Port& port = ports_[index];
    const Tensor& tensor = *next++;
    for (int64_t axis = 0; port.shape && tensor.kind() == Kind::Tensor && axis < tensor.rank(); ++axis) {
      const std::string& dimension = (*port.shape)[axis].name;
      const int64_t size = tensor.shape()[axis];
      const auto& [other, other_size] = first_uses.try_emplace(dimension, port.name, size).first->second;
      if (dimension.empty() || size == other_size) continue;
      fail(Fault::Input, "the dimension \"{}\" is {} in input \"{}\" but {} in input \"{}\": {}", dimension,
           other_size, other, size, port.name, failure.what());
    }
  }
}

}  // namespace onnxrun
