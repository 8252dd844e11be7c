#include "runtime/outputs.h"

#include <algorithm>

namespace onnxrun {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return std::less()(a.data(), b.data() + b.bytes()) && std::less()(b.data(), a.data() + a.bytes());
}

Tensor unshared(Tensor tensor) {
  if (tensor.kind() == Kind::Map) return Tensor::map(tensor.keys().clone(), tensor.mapped().clone());
  if (tensor.kind() != Kind::Sequence)
    return tensor.storage().use_count() == 1 ? std::move(tensor) : tensor.clone();
  Tensors elements;
  for (const Tensor& element : tensor.elements()) elements.push_back(element.clone());
  return Tensor::sequence(tensor.dtype(), std::move(elements));
}

// A result may be an input, and an input may be a destination, so all are set apart before any is written.
void fill_destinations(Tensors& results, const Strings& names, const Tensors& destinations) {
  for (size_t index = 0; index < destinations.size(); ++index) {
    Tensor& result = results[index];
    const Tensor& destination = destinations[index];
    if (destination.kind() != Kind::None && destination.type() != result.type()) {
      fail(Fault::Input, "output \"{}\" is {}, but its destination is {}", names[index], result.type(),
           destination.type());
    }
    if (result.data() != destination.data() &&
        std::ranges::any_of(destinations, [&](const Tensor& other) { return overlap(result, other); }))
      result = result.clone();
  }
  for (size_t index = 0; index < destinations.size(); ++index) {
    Tensor destination = destinations[index];
    if (destination.kind() == Kind::None) continue;
    if (results[index].data() != destination.data())
      std::copy_n(results[index].data(), destination.bytes(), destination.mutable_data());
    results[index] = std::move(destination);
  }
}

}  // namespace

Tensors match_destinations(const Strings& names, const std::vector<Array>& destinations) {
  Tensors matched(destinations.empty() ? 0 : names.size());
  for (const Array& array : destinations) {
    const auto check = [&] {
      const size_t index = std::ranges::find(names, array.name) - names.begin();
      if (index == names.size()) fail(Fault::Input, "that is not among the run's outputs");
      if (matched[index].kind() != Kind::None) fail(Fault::Input, "it is given twice");
      if (array.kind != Array::Kind::Tensor || array.dtype == DataType::String)
        fail(Fault::Input, "it must be an array of numbers");
      const Tensor tensor = to_tensor(array);
      if (std::ranges::any_of(matched, [&](const Tensor& other) { return overlap(tensor, other); }))
        fail(Fault::Input, "it overlaps another");
      matched[index] = tensor;
    };
    with_context([&] { return format("the destination of \"{}\"", array.name); }, check);
  }
  return matched;
}

std::vector<Array> deliver(Tensors results, const Strings& names, const Tensors& destinations,
                           bool writable) {
  for (size_t index = 0; index < results.size(); ++index) {
    if (destinations.empty() || destinations[index].kind() == Kind::None)
      results[index] = writable ? unshared(std::move(results[index])) : owned(std::move(results[index]));
  }
  fill_destinations(results, names, destinations);
  std::vector<Array> arrays;
  arrays.reserve(results.size());
  for (size_t index = 0; index < results.size(); ++index)
    arrays.push_back(to_array(results[index], names[index]));
  return arrays;
}

}  // namespace onnxrun
