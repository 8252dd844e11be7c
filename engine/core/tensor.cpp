#include "core/tensor.h"

namespace onnxrun {
namespace {

struct SequenceStorage final : Storage {
  Tensors elements;
};

}  // namespace

std::string describe_tensor(const TensorType& type) {
  if (type.kind == Kind::None) return "none";
  if (type.kind == Kind::Sequence) return format("sequence of {}", type.dtype);
  return format("{}{}", type.dtype, type.shape);
}

Tensor::Tensor(TensorType type, const void* data, std::shared_ptr<const Storage> storage)
    : type_(std::move(type)), data_(static_cast<const std::byte*>(data)), storage_(std::move(storage)) {}

Tensor Tensor::uninitialized(DataType dtype, Shape shape) {
  TensorType type{dtype, std::move(shape)};
  const auto block = std::make_shared<Block>(type.bytes());
  return {std::move(type), block->data(), block};
}

Tensor Tensor::zeros(DataType dtype, Shape shape) {
  Tensor tensor = uninitialized(dtype, std::move(shape));
  std::memset(tensor.mutable_data(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::sequence(DataType dtype, Tensors elements) {
  const auto storage = std::make_shared<SequenceStorage>();
  storage->elements = std::move(elements);
  return {{dtype, {}, Kind::Sequence}, nullptr, storage};
}

const Tensors& Tensor::elements() const {
  if (kind() != Kind::Sequence) fail("expected a sequence, but got {}", type_);
  return static_cast<const SequenceStorage&>(*storage_).elements;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(kind() == Kind::Tensor && element_count(shape) == count(), "cannot reshape {} to {}", type_, shape);
  return {{dtype(), std::move(shape)}, data_, storage_};
}

Tensor Tensor::clone() const {
  if (kind() != Kind::Tensor) return *this;
  Tensor copy = uninitialized(dtype(), shape());
  if (bytes() != 0) std::memcpy(copy.mutable_data(), data_, bytes());
  return copy;
}

bool Tensor::is_aligned() const { return reinterpret_cast<uintptr_t>(data_) % size_of(dtype()) == 0; }

void Tensor::evict() const {
  if (storage_) storage_->evict(data_, bytes());
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_) return false;
  if (kind() == Kind::Sequence) return elements() == other.elements();
  return bytes() == 0 || data_ == other.data_ || std::memcmp(data_, other.data_, bytes()) == 0;
}

}  // namespace onnxrun
