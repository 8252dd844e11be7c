#include "graph/onnx/tensor_proto.h"

#include <onnx/onnx_pb.h>

namespace onnxrun {
namespace {

// Below this a copy costs less than the page of the file that the tensor would keep in memory.
constexpr size_t kSmallTensorBytes = 4096;

Tensor unpack(const TensorType& type, Bytes raw) {
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  const int64_t bits = bits_of(type.dtype);
  const int mask = (1 << bits) - 1;
  const int sign = is_signed_integer(type.dtype) ? 1 << (bits - 1) : 0;
  auto* elements = tensor.mutable_data<int8_t>();
  for (int64_t i = 0, count = type.count(); i < count; ++i) {
    const int first = std::to_integer<int>(raw[i * bits / 8]);
    const int last = std::to_integer<int>(raw[(i * bits + bits - 1) / 8]);  // six bits may span two bytes
    const int field = ((first | last << 8) >> (i * bits % 8)) & mask;
    elements[i] = static_cast<int8_t>((field ^ sign) - sign);
  }
  return tensor;
}

std::string pack(const Tensor& tensor) {
  std::string raw(raw_size(tensor.type()), '\0');
  const int64_t bits = bits_of(tensor.dtype());
  const int mask = (1 << bits) - 1;
  int64_t position = 0;
  for (const uint8_t element : tensor.values<uint8_t>()) {
    const int field = (element & mask) << (position % 8);
    raw[position / 8] |= static_cast<char>(field);
    raw[(position + bits - 1) / 8] |= static_cast<char>(field >> 8);
    position += bits;
  }
  return raw;
}

template <class Values>
Tensor decode_booleans(const TensorType& type, const Values& values) {
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  bool* element = tensor.mutable_data<bool>();
  for (const auto value : values) *element++ = static_cast<int>(value) != 0;
  return tensor;
}

void check_count(const TensorType& type, int64_t needed, int64_t held) {
  require(held == needed, "{} needs {} values, but the data holds {}", type, needed, held);
}

// Each value of a typed field carries in its low bytes what raw_data would hold for one element, or for one
// byte of packed elements.
template <class Value>
Tensor decode_field(const TensorType& type, const google::protobuf::RepeatedField<Value>& values) {
  const size_t width = size_of(type.dtype);
  check_count(type, raw_size(type) / width, values.size());
  if (type.dtype == DataType::Bool) return decode_booleans(type, values);
  if (width == sizeof(Value)) return decode_raw(type, std::as_bytes(std::span(values.data(), values.size())));
  std::vector<std::byte> raw(values.size() * width);
  for (int i = 0; i < values.size(); ++i) std::memcpy(&raw[i * width], &values[i], width);
  return decode_raw(type, raw);
}

// Unlike the other narrow types, these have a value of the typed field each.
Tensor decode_six_bit_floats(const TensorType& type, const onnx::TensorProto& proto) {
  check_count(type, type.count(), proto.int32_data_size());
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  auto* element = tensor.mutable_data<uint8_t>();
  for (const int32_t code : proto.int32_data()) *element++ = code & 0x3F;
  return tensor;
}

Tensor decode_strings(const TensorType& type, const onnx::TensorProto& proto) {
  check_count(type, type.count(), proto.string_data_size());
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  Text* element = tensor.mutable_data<Text>();
  for (const std::string& text : proto.string_data()) *element++ = Text(text);
  return tensor;
}

}  // namespace

TensorType type_of(const onnx::TensorProto& proto) {
  TensorType type{data_type_from_onnx(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
  element_count(type.shape);
  return type;
}

size_t raw_size(const TensorType& type) { return ceil_div(type.count() * bits_of(type.dtype), 8); }

Tensor decode_raw(const TensorType& type, Bytes raw, std::shared_ptr<const Storage> storage) {
  require(type.dtype != DataType::String, "strings cannot be stored as raw data");
  require(raw.size() == raw_size(type), "{} needs {} bytes, but the data holds {}", type, raw_size(type),
          raw.size());
  if (bits_of(type.dtype) < 8) return unpack(type, raw);
  if (type.dtype == DataType::Bool) return decode_booleans(type, raw);
  const Tensor view(type, raw.data(), std::move(storage));
  return view.storage() && raw.size() >= kSmallTensorBytes ? view : view.clone();
}

Tensor decode_tensor(const onnx::TensorProto& proto) {
  const TensorType type = type_of(proto);
  require(proto.data_location() != onnx::TensorProto::EXTERNAL, "only a model may have external data");
  if (!proto.raw_data().empty()) return decode_raw(type, as_bytes(proto.raw_data()));
  switch (type.dtype) {
    case DataType::String:
      return decode_strings(type, proto);
    case DataType::Float32:
      return decode_field(type, proto.float_data());
    case DataType::Float64:
      return decode_field(type, proto.double_data());
    case DataType::Float6E2M3:
    case DataType::Float6E3M2:
      return decode_six_bit_floats(type, proto);
    case DataType::Int64:
      return decode_field(type, proto.int64_data());
    case DataType::UInt32:
    case DataType::UInt64:
      return decode_field(type, proto.uint64_data());
    default:
      return decode_field(type, proto.int32_data());
  }
}

void encode_tensor(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int32_t>(tensor.dtype()));
  for (const int64_t size : tensor.shape()) proto.add_dims(size);
  if (tensor.dtype() == DataType::String) {
    for (const Text text : tensor.values<Text>()) proto.add_string_data(std::string(text.view()));
  } else if (bits_of(tensor.dtype()) < 8) {
    proto.set_raw_data(pack(tensor));
  } else {
    proto.set_raw_data(as_text({tensor.data(), tensor.bytes()}));
  }
}

}  // namespace onnxrun
