#include "graph/onnx/attribute_proto.h"

#include "graph/onnx/declarations.h"

namespace onnxrun {
namespace {

using Proto = onnx::AttributeProto;

}  // namespace

Proto::AttributeType attribute_type(const Proto& proto) {
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_i()) return Proto::INT;
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.has_g()) return Proto::GRAPH;
  if (proto.ints_size() > 0) return Proto::INTS;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  if (proto.strings_size() > 0) return Proto::STRINGS;
  return Proto::UNDEFINED;
}

Attribute::Value decode_attribute(const Proto& proto, WeightReader& weights) {
  switch (attribute_type(proto)) {
    case Proto::INT:
      return proto.i();
    case Proto::FLOAT:
      return proto.f();
    case Proto::STRING:
      return proto.s();
    case Proto::TENSOR:
      return weights.read(proto.t());
    case Proto::SPARSE_TENSOR:
      return weights.read(proto.sparse_tensor());
    case Proto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case Proto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case Proto::STRINGS:
      return Strings(proto.strings().begin(), proto.strings().end());
    case Proto::TYPE_PROTO:
      return static_cast<int64_t>(read_port(proto.name(), proto.tp()).dtype);
    default:
      fail("the type {} is not supported", Proto::AttributeType_Name(proto.type()));
  }
}

Tensor constant_of(const Attributes& attributes) {
  const auto count = std::ranges::distance(attributes);
  require(count == 1, "exactly one attribute must give the value, but there are {}", count);
  const std::string& name = attributes.begin()->name;
  if (name == "value" || name == "sparse_value") return attributes.get<Tensor>(name);
  if (name == "value_int") return Tensor::scalar(attributes.get<int64_t>(name));
  if (name == "value_ints") return Tensor::list(attributes.get<Ints>(name));
  if (name == "value_float") return Tensor::scalar(attributes.get<float>(name));
  if (name == "value_floats") return Tensor::list(attributes.get<std::vector<float>>(name));
  if (name == "value_string") return Tensor::scalar(Text(attributes.get<std::string>(name)));
  require(name == "value_strings", "the attribute \"{}\" is unknown", name);
  const auto& strings = attributes.get<Strings>(name);
  return Tensor::list(std::vector<Text>(strings.begin(), strings.end()));
}

}  // namespace onnxrun
