#include "core/tensor.h"

#include <algorithm>

#include "core/text_store.h"

namespace onnxrun {
namespace {

// The elements of a sequence, or the keys and values of a map.
struct Parts final : Storage {
  explicit Parts(Tensors parts) : tensors(std::move(parts)) {}

  Tensors tensors;
};

std::shared_ptr<Block> block_of_texts(size_t bytes) {
  struct Texts {
    Block block;
    std::shared_ptr<TextStore> store = current_text_store();

    explicit Texts(size_t size) : block(size) {}
  };
  const auto texts = std::make_shared<Texts>(bytes);
  return {texts, &texts->block};
}

const Tensors& parts_of(const Tensor& tensor, Kind kind) {
  require(tensor.kind() == kind, "expected a {}, but got {}", kind == Kind::Map ? "map" : "sequence",
          tensor.type());
  return static_cast<const Parts&>(*tensor.storage()).tensors;
}

}  // namespace

std::string describe_tensor(const TensorType& type) {
  if (type.kind == Kind::None) return "none";
  if (type.kind == Kind::Sequence) return format("sequence of {}", type.dtype);
  if (type.kind == Kind::Map)
    return format("{} of {}", type.rank() == 1 ? "map" : "sequence of maps", type.dtype);
  return format("{}{}", type.dtype, type.shape);
}

Tensor::Tensor(TensorType type, const void* data, std::shared_ptr<const Storage> storage)
    : type_(std::move(type)), data_(static_cast<const std::byte*>(data)), storage_(std::move(storage)) {}

Tensor Tensor::uninitialized(DataType dtype, Shape shape) {
  TensorType type{dtype, std::move(shape)};
  const auto block =
      dtype == DataType::String ? block_of_texts(type.bytes()) : std::make_shared<Block>(type.bytes());
  return {std::move(type), block->data(), block};
}

Tensor Tensor::zeros(DataType dtype, Shape shape) {
  Tensor tensor = uninitialized(dtype, std::move(shape));
  std::memset(tensor.mutable_data(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::sequence(DataType dtype, Tensors elements) {
  return {{dtype, {}, Kind::Sequence}, nullptr, std::make_shared<Parts>(std::move(elements))};
}

Tensor Tensor::map(Tensor keys, Tensor values) {
  require(
      keys.rank() == 1 && (values.rank() == 1 || values.rank() == 2) && values.shape().back() == keys.count(),
      "the keys {} do not match the values {}", keys.type(), values.type());
  TensorType type{values.dtype(), values.shape(), Kind::Map};
  return {std::move(type), nullptr, std::make_shared<Parts>(Tensors{std::move(keys), std::move(values)})};
}

const Tensors& Tensor::elements() const { return parts_of(*this, Kind::Sequence); }
const Tensor& Tensor::keys() const { return parts_of(*this, Kind::Map)[0]; }
const Tensor& Tensor::mapped() const { return parts_of(*this, Kind::Map)[1]; }

Tensor Tensor::reshaped(Shape shape) const {
  require(kind() == Kind::Tensor && element_count(shape) == count(), "cannot reshape {} to {}", type_, shape);
  return {{dtype(), std::move(shape)}, data_, storage_};
}

Tensor Tensor::clone() const {
  if (kind() != Kind::Tensor) return *this;
  Tensor copy = uninitialized(dtype(), shape());
  if (dtype() == DataType::String) {
    // Made again, so that the copy's store holds them.
    std::ranges::transform(values<Text>(), copy.mutable_data<Text>(),
                           [](Text old) { return Text(old.view()); });
  } else if (bytes() != 0) {
    std::memcpy(copy.mutable_data(), data_, bytes());
  }
  return copy;
}

bool Tensor::is_aligned() const { return reinterpret_cast<uintptr_t>(data_) % size_of(dtype()) == 0; }

void Tensor::evict() const {
  if (storage_) storage_->evict(data_, bytes());
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_) return false;
  if (kind() == Kind::Sequence || kind() == Kind::Map)
    return parts_of(*this, kind()) == parts_of(other, kind());
  if (dtype() == DataType::String) return std::ranges::equal(values<Text>(), other.values<Text>());
  return bytes() == 0 || data_ == other.data_ || std::memcmp(data_, other.data_, bytes()) == 0;
}

}  // namespace onnxrun
