// The only user of libonnx's schema registry, which is slow to fill.
#include <onnx/defs/schema.h>

#include <algorithm>

#include "graph/onnx/attribute_proto.h"
#include "graph/onnx/importer.h"

namespace onnxrun {
namespace {

onnx::TypeProto encode_type(const TensorType& type) {
  onnx::TypeProto proto;
  if (type.kind == Kind::None) return proto;
  onnx::TypeProto& element =
      type.kind == Kind::Sequence ? *proto.mutable_sequence_type()->mutable_elem_type() : proto;
  element.mutable_tensor_type()->set_elem_type(static_cast<int32_t>(type.dtype));
  if (type.kind == Kind::Sequence) return proto;
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const int64_t size : type.shape) shape.add_dim()->set_dim_value(size);
  return proto;
}

// Checked against the schema, and with its default attributes filled in.
onnx::NodeProto encode_node(const Node& node, const std::vector<TensorType>& types,
                            const onnx::OpSchema& schema) {
  onnx::NodeProto proto;
  proto.set_op_type(schema.Name());
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const bool is_given = index < types.size() && types[index].kind != Kind::None;
    proto.add_input(is_given ? format("input{}", index) : "");
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    proto.add_output(node.outputs[index] != kNoValue ? format("output{}", index) : "");
  }
  for (const Attribute& attribute : node.attributes) encode_attribute(attribute, *proto.add_attribute());
  schema.Verify(proto);
  for (const auto& [name, attribute] : schema.attributes()) {
    if (!node.attributes.has(name) && attribute.default_value.has_type())
      *proto.add_attribute() = attribute.default_value;
  }
  return proto;
}

// A body may be written for a later opset than the one that brought the operator.
int body_version(const std::vector<int>& versions, int opset) { return std::max(opset, versions.front()); }

onnx::FunctionProto body_of(const onnx::NodeProto& call, const std::vector<TensorType>& types,
                            const onnx::OpSchema& schema, int opset) {
  onnx::FunctionProto function;
  if (schema.HasContextDependentFunction()) {
    std::vector<onnx::TypeProto> type_protos;
    std::ranges::transform(types, std::back_inserter(type_protos), encode_type);
    const onnx::FunctionBodyBuildContextImpl context(call, type_protos);
    const int version = body_version(schema.context_dependent_function_opset_versions(), opset);
    require(schema.BuildContextDependentFunction(context, function, version),
            "the standard defines no meaning for these inputs and attributes");
  } else {
    require(schema.HasFunction(), "the standard does not define the operator as a function");
    function = *schema.GetFunction(body_version(schema.function_opset_versions(), opset));
  }
  return function;
}

}  // namespace

Graph standard_function_body(const Node& node, const std::vector<TensorType>& input_types) {
  const size_t dot = node.op.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : node.op.substr(0, dot);
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op.substr(dot + 1), node.opset, domain);
  require(schema != nullptr, "opset {} has no such operator", node.opset);

  onnx::NodeProto call;
  onnx::FunctionProto function;
  try {
    call = encode_node(node, input_types, *schema);
    function = body_of(call, input_types, *schema, node.opset);
  } catch (const std::runtime_error& error) {
    fail("{}", error.what());
  } catch (const std::logic_error& error) {
    fail("{}", error.what());
  }
  call.set_name(node.origins.empty() ? node.op : node.origins.front());
  Graph body = import_call(call, function, {{"", domain.empty() ? node.opset : kLatestOpset}});
  for (Node& part : body.nodes) part.origins = node.origins;
  return body;
}

}  // namespace onnxrun
