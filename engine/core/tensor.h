// The values that flow through a graph.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"
#include "core/system/storage.h"

namespace onnxrun {

// An ONNX optional is the value that it holds, or else None.
enum class Kind { Tensor, Sequence, Map, None };

struct TensorType {
  DataType dtype = DataType::Undefined;
  Shape shape;
  Kind kind = Kind::Tensor;

  int64_t rank() const { return std::ssize(shape); }
  int64_t count() const { return kind == Kind::Tensor ? element_count(shape) : 0; }
  size_t bytes() const { return count() * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

// "float32[1, 3, 224, 224]"
std::string describe_tensor(const TensorType& type);

}  // namespace onnxrun

template <>
struct fmt::formatter<onnxrun::TensorType>
    : onnxrun::FormatterOf<onnxrun::TensorType, onnxrun::describe_tensor> {};

namespace onnxrun {

class Tensor;
using Tensors = std::vector<Tensor>;

// A dense row-major array, a sequence of such arrays, a map, or None. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;  // None

  // Points at `data`, which `storage`, if given, keeps alive.
  Tensor(TensorType type, const void* data, std::shared_ptr<const Storage> storage);

  static Tensor uninitialized(DataType dtype, Shape shape);
  static Tensor zeros(DataType dtype, Shape shape);
  static Tensor sequence(DataType dtype, Tensors elements);
  // For K keys, `values` of the shape [K] make one map, and [N, K] a sequence of N maps with those keys. Its
  // dtype and shape are those of the values.
  static Tensor map(Tensor keys, Tensor values);

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor = uninitialized(kDataTypeOf<T>, std::move(shape));
    require(tensor.count() == std::ssize(values), "{} values do not fill {}", values.size(), tensor.type());
    for (size_t i = 0; i < values.size(); ++i) tensor.mutable_data<T>()[i] = values[i];
    return tensor;
  }
  template <class T>
  static Tensor list(const std::vector<T>& values) {
    return of<T>({std::ssize(values)}, values);
  }
  template <class T>
  static Tensor scalar(T value) {
    return of<T>({}, {value});
  }

  const TensorType& type() const { return type_; }
  Kind kind() const { return type_.kind; }
  DataType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return type_.rank(); }
  int64_t count() const { return type_.count(); }
  size_t bytes() const { return type_.bytes(); }
  const Tensors& elements() const;  // of a sequence
  const Tensor& keys() const;       // of a map
  const Tensor& mapped() const;

  template <class T = std::byte>
  const T* data() const {
    return reinterpret_cast<const T*>(data_);
  }
  // For filling a tensor that has just been made.
  template <class T = std::byte>
  T* mutable_data() {
    return reinterpret_cast<T*>(const_cast<std::byte*>(data_));
  }
  template <class T>
  std::span<const T> values() const {
    return {data<T>(), static_cast<size_t>(count())};
  }
  const std::shared_ptr<const Storage>& storage() const { return storage_; }

  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

  // Weights in a mapped file may lie at any address; `aligned` copies those that typed pointers cannot read.
  bool is_aligned() const;
  Tensor aligned() const { return is_aligned() ? *this : clone(); }

  // Drops the pages of a mapped file from memory. The tensor stays valid.
  void evict() const;

  // The same type and the same bits.
  bool operator==(const Tensor& other) const;

 private:
  TensorType type_{.kind = Kind::None};
  const std::byte* data_ = nullptr;
  std::shared_ptr<const Storage> storage_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

}  // namespace onnxrun
