#include "core/array.h"

#include <algorithm>

namespace onnxrun {
namespace {

static_assert(static_cast<int>(Array::Kind::Sequence) == static_cast<int>(Kind::Sequence) &&
              static_cast<int>(Array::Kind::Map) == static_cast<int>(Kind::Map) &&
              static_cast<int>(Array::Kind::None) == static_cast<int>(Kind::None));

// The deleter of an Array's owner, by which its storage is found again.
struct Lease {
  std::shared_ptr<const Storage> storage;

  void operator()(const void*) { storage.reset(); }
};

// Strings that depend on no store of Texts.
struct PackedStrings {
  explicit PackedStrings(std::vector<std::string_view> sources) : views(std::move(sources)) {
    for (const std::string_view view : views) letters += view;
    const char* next = letters.data();
    for (std::string_view& view : views) {
      view = {next, view.size()};
      next += view.size();
    }
  }

  std::string letters;
  std::vector<std::string_view> views;
};

void give_strings(Array& array, std::vector<std::string_view> views) {
  const auto strings = std::make_shared<const PackedStrings>(std::move(views));
  array.data = strings->views.data();
  array.owner = strings;
}

Tensor dense_tensor(const Array& array) {
  require(array.kind == Array::Kind::Tensor, "the parts of a sequence or a map must be tensors");
  TensorType type{data_type_from_onnx(static_cast<int64_t>(array.dtype)), array.shape};
  const int64_t count = type.count();
  require(count == 0 || array.data != nullptr, "its data is null");
  if (type.dtype == DataType::String) {
    Tensor tensor = Tensor::uninitialized(type.dtype, array.shape);
    const auto* views = static_cast<const std::string_view*>(array.data);
    std::transform(views, views + count, tensor.mutable_data<Text>(), [](auto view) { return Text(view); });
    return tensor;
  }
  if (array.data == nullptr) return Tensor::zeros(type.dtype, array.shape);
  const auto* lease = std::get_deleter<Lease>(array.owner);
  const bool is_leased = lease != nullptr && array.owner.get() == array.data;
  return {std::move(type), array.data, is_leased ? lease->storage : nullptr};
}

Tensor any_tensor(const Array& array) {
  if (array.kind == Array::Kind::None) return {};
  if (array.kind == Array::Kind::Tensor) return dense_tensor(array);
  Tensors parts;
  for (const Array& part : array.parts) parts.push_back(dense_tensor(part).aligned());
  if (array.kind == Array::Kind::Map) {
    require(parts.size() == 2, "a map has two parts, its keys and its values, but this has {}", parts.size());
    return Tensor::map(parts[0], parts[1]);
  }
  const DataType dtype = parts.empty() ? array.dtype : parts[0].dtype();
  for (const Tensor& part : parts)
    require(part.dtype() == dtype, "the sequence holds both {} and {}", dtype, part.dtype());
  return Tensor::sequence(dtype, std::move(parts));
}

}  // namespace

Array Array::zeros(DataType dtype, std::vector<int64_t> shape) {
  if (dtype == DataType::String) fail(Fault::Usage, "an array of strings is made by copying one");
  return to_array(Tensor::zeros(data_type_from_onnx(static_cast<int64_t>(dtype)), std::move(shape)));
}

int64_t Array::count() const { return kind == Kind::Tensor ? element_count(shape) : 0; }

Array Array::copy() const {
  if (kind == Kind::Tensor && dtype != DataType::String) return to_array(to_tensor(*this).clone(), name);
  Array result{.name = name, .dtype = dtype, .shape = shape, .kind = kind};
  for (const Array& part : parts) result.parts.push_back(part.copy());
  if (const int64_t size = count(); size != 0) {
    if (data == nullptr) fail(Fault::Input, "the data of \"{}\" is null", name);
    const auto* views = static_cast<const std::string_view*>(data);
    give_strings(result, {views, views + size});
  }
  return result;
}

Array to_array(const TensorType& type) {
  return {.dtype = type.dtype, .shape = type.shape, .kind = static_cast<Array::Kind>(type.kind)};
}

TensorType type_of(const Array& array) { return {array.dtype, array.shape, static_cast<Kind>(array.kind)}; }

Array to_array(const Tensor& tensor, std::string name) {
  Array array = to_array(tensor.type());
  array.name = std::move(name);
  if (tensor.kind() == Kind::Sequence) {
    for (const Tensor& element : tensor.elements()) array.parts.push_back(to_array(element));
  } else if (tensor.kind() == Kind::Map) {
    array.parts = {to_array(tensor.keys()), to_array(tensor.mapped())};
  } else if (tensor.dtype() == DataType::String) {
    std::vector<std::string_view> views;
    for (const Text text : tensor.values<Text>()) views.push_back(text.view());
    give_strings(array, std::move(views));
  } else {
    array.data = tensor.data();
    if (tensor.storage()) array.owner = {array.data, Lease{tensor.storage()}};
  }
  return array;
}

Tensor to_tensor(const Array& array) {
  try {
    return any_tensor(array);
  } catch (const Error& error) {
    if (error.fault() != Fault::Model) throw;
    throw Error(Fault::Input, error.what());
  }
}

std::vector<Array> to_arrays(const NamedTensors& tensors) {
  std::vector<Array> arrays;
  for (const auto& [name, tensor] : tensors) arrays.push_back(to_array(tensor, name));
  return arrays;
}

NamedTensors to_tensors(const std::vector<Array>& arrays) {
  NamedTensors tensors;
  for (const Array& array : arrays) tensors.push_back({array.name, to_tensor(array)});
  return tensors;
}

Tensor owned(Tensor tensor) {
  if (tensor.kind() == Kind::Map) return Tensor::map(owned(tensor.keys()), owned(tensor.mapped()));
  if (tensor.kind() != Kind::Sequence) return tensor.storage() ? std::move(tensor) : tensor.clone();
  Tensors elements;
  for (const Tensor& element : tensor.elements()) elements.push_back(owned(element));
  return Tensor::sequence(tensor.dtype(), std::move(elements));
}

}  // namespace onnxrun
