#include "toolkit/formats/pb.h"

#include <onnx/onnx_pb.h>
// Needs the macros that onnx_pb.h defines.
#include <onnx/onnx-data.pb.h>

#include <climits>

#include "graph/onnx/tensor_proto.h"
#include "toolkit/formats/elements.h"
#include "toolkit/formats/maps.h"

namespace onnxrun::toolkit {
namespace {

constexpr size_t kLargestMessage = INT_MAX;

template <class Message>
Message parse(Bytes bytes, std::string_view expected, std::string* name) {
  require(bytes.size() < kLargestMessage, "a .pb file cannot hold 2 GiB or more; use .npy");
  Message message;
  require(message.ParseFromString(as_text(bytes)), "is damaged, or is not an ONNX {}", expected);
  if (name != nullptr) *name = message.name();
  return message;
}

template <class Message>
std::string serialize(Message& message, const std::string& name) {
  message.set_name(name);
  if (message.ByteSizeLong() >= kLargestMessage)
    fail(Fault::Run, "a .pb file cannot hold 2 GiB or more; use .npy");
  return message.SerializeAsString();
}

Tensor decode_sequence(const onnx::SequenceProto& proto) {
  require(
      proto.elem_type() == onnx::SequenceProto::TENSOR || proto.elem_type() == onnx::SequenceProto::UNDEFINED,
      "is not a sequence of tensors");
  Tensors elements;
  for (const onnx::TensorProto& element : proto.tensor_values()) {
    elements.push_back(decode_tensor(element));
    require(elements.back().dtype() == elements.front().dtype(), "the sequence mixes {} and {}",
            elements.front().dtype(), elements.back().dtype());
  }
  const DataType dtype = elements.empty() ? DataType::Undefined : elements.front().dtype();
  return Tensor::sequence(dtype, std::move(elements));
}

Tensor decode_map(const onnx::MapProto& proto) {
  std::vector<Text> names;
  for (const std::string& name : proto.string_keys()) names.emplace_back(name);
  const Tensor keys = proto.key_type() == onnx::TensorProto::STRING
                          ? Tensor::list(names)
                          : Tensor::list(Ints(proto.keys().begin(), proto.keys().end()));
  const Tensors values = decode_sequence(proto.values()).elements();
  require(std::ssize(values) == keys.count(), "the map has {} keys, but {} values", keys.count(),
          values.size());
  return Tensor::map(keys, stacked(values, {}));
}

Tensor decode_maps(const onnx::SequenceProto& proto) {
  require(proto.tensor_values().empty() && proto.sequence_values().empty(), "is not a sequence of maps");
  Tensor keys = Tensor::list(Ints());
  Tensors rows;
  for (const onnx::MapProto& element : proto.map_values()) {
    const Tensor map = decode_map(element);
    if (rows.empty()) keys = map.keys();
    const std::optional<Tensor> row = values_in_order(map, keys);
    require(row.has_value(), "the maps of a sequence must have the same keys");
    rows.push_back(*row);
  }
  return Tensor::map(keys, stacked(rows, keys.shape()));
}

Tensor decode_optional(const onnx::OptionalProto& proto) {
  if (proto.has_tensor_value()) return decode_tensor(proto.tensor_value());
  if (proto.has_sequence_value()) return decode_sequence(proto.sequence_value());
  require(!proto.has_sparse_tensor_value() && !proto.has_map_value() && !proto.has_optional_value(),
          "the optional holds neither a tensor nor a sequence");
  return {};
}

// Protobuf accepts one message as another, and sets aside the fields that do not fit. A lone tensor must not
// pass for an empty sequence or for None in that way.
template <class Message>
Message parse_container(Bytes bytes, std::string_view expected, std::string* name) {
  auto message = parse<Message>(bytes, expected, name);
  require(message.unknown_fields().empty(), "is not an ONNX {}", expected);
  return message;
}

Tensor decode(Bytes bytes, PbForm form, std::string* name) {
  if (form.is_map && form.is_sequence)
    return decode_maps(parse_container<onnx::SequenceProto>(bytes, "sequence of maps", name));
  if (form.is_map) return decode_map(parse_container<onnx::MapProto>(bytes, "map", name));
  if (form.is_optional) return decode_optional(parse_container<onnx::OptionalProto>(bytes, "optional", name));
  if (form.is_sequence) return decode_sequence(parse_container<onnx::SequenceProto>(bytes, "sequence", name));
  require(!bytes.empty(), "is empty");
  const auto proto = parse<onnx::TensorProto>(bytes, "tensor", name);
  require(proto.has_data_type(), "is not an ONNX tensor");
  return decode_tensor(proto);
}

void encode_sequence(const Tensor& sequence, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& element : sequence.elements()) encode_tensor(element, *proto.add_tensor_values());
}

void encode_map(const Tensor& maps, int64_t row, onnx::MapProto& proto) {
  const Tensor& keys = maps.keys();
  proto.set_key_type(static_cast<int>(keys.dtype()));
  if (keys.dtype() == DataType::String) {
    for (const Text& key : keys.values<Text>()) proto.add_string_keys(std::string(key.view()));
  } else {
    for (const int64_t key : values_as<int64_t>(keys)) proto.add_keys(key);
  }
  Tensors values;
  for (int64_t at = row * keys.count(); at < (row + 1) * keys.count(); ++at)
    values.push_back(flat_slice(maps.mapped(), {at, at + 1}).reshaped({}));
  encode_sequence(Tensor::sequence(maps.dtype(), std::move(values)), *proto.mutable_values());
}

std::string write_maps(const Tensor& maps, const std::string& name) {
  if (maps.rank() == 1) {
    onnx::MapProto proto;
    encode_map(maps, 0, proto);
    return serialize(proto, name);
  }
  onnx::SequenceProto proto;
  proto.set_elem_type(onnx::SequenceProto::MAP);
  for (int64_t row = 0; row < maps.shape().front(); ++row) encode_map(maps, row, *proto.add_map_values());
  return serialize(proto, name);
}

}  // namespace

Tensor read_pb(std::span<const std::byte> bytes, PbForm form, std::string* name) {
  try {
    return decode(bytes, form, name);
  } catch (const Error& error) {
    throw Error(error.fault() == Fault::Model ? Fault::Input : error.fault(), error.what());
  }
}

std::string write_pb(const Tensor& tensor, const std::string& name, PbForm form) {
  if (tensor.kind() == Kind::Map) return write_maps(tensor, name);
  if (form.is_optional || tensor.kind() == Kind::None) {
    onnx::OptionalProto proto;
    const bool is_sequence = tensor.kind() == Kind::None ? form.is_sequence : tensor.kind() == Kind::Sequence;
    proto.set_elem_type(is_sequence ? onnx::OptionalProto::SEQUENCE : onnx::OptionalProto::TENSOR);
    if (tensor.kind() == Kind::Sequence) encode_sequence(tensor, *proto.mutable_sequence_value());
    if (tensor.kind() == Kind::Tensor) encode_tensor(tensor, *proto.mutable_tensor_value());
    return serialize(proto, name);
  }
  if (tensor.kind() == Kind::Sequence) {
    onnx::SequenceProto proto;
    encode_sequence(tensor, proto);
    return serialize(proto, name);
  }
  onnx::TensorProto proto;
  encode_tensor(tensor, proto);
  return serialize(proto, name);
}

}  // namespace onnxrun::toolkit
