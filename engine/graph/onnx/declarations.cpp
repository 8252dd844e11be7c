#include "graph/onnx/declarations.h"

#include <algorithm>
#include <climits>

#include "core/log.h"
#include "graph/onnx/bounds.h"

namespace onnxrun {
namespace {

Dimension read_dimension(const onnx::TensorShapeProto::Dimension& proto) {
  if (proto.has_dim_value()) return {.size = std::max<int64_t>(proto.dim_value(), -1)};
  // Some exporters spell "unknown" in these ways, and do not mean that two such dimensions are equal.
  const std::string& name = proto.dim_param();
  return {.name = name == "?" || name == "None" || name == "-1" ? "" : name};
}

void read_tensor_type(const onnx::TypeProto::Tensor& type, Port& port) {
  if (type.elem_type() != onnx::TensorProto::UNDEFINED) port.dtype = data_type_from_onnx(type.elem_type());
  if (!type.has_shape()) return;
  port.shape.emplace();
  Shape smallest;
  for (const auto& dimension : type.shape().dim()) {
    port.shape->push_back(read_dimension(dimension));
    smallest.push_back(std::max<int64_t>(port.shape->back().size, 0));
  }
  element_count(smallest);
}

// Takes off an optional, then a sequence and then a map, noting them in `port`.
const onnx::TypeProto& unwrap(const onnx::TypeProto& type, Port& port) {
  port.is_optional = type.has_optional_type();
  const onnx::TypeProto& present = port.is_optional ? type.optional_type().elem_type() : type;
  port.is_sequence = present.has_sequence_type();
  const onnx::TypeProto& element = port.is_sequence ? present.sequence_type().elem_type() : present;
  if (!element.has_map_type()) return element;
  port.key_dtype = data_type_from_onnx(element.map_type().key_type());
  return element.map_type().value_type();
}

}  // namespace

Port read_port(const std::string& name, const onnx::TypeProto& type) {
  Port port{.name = name};
  with_context([&] { return format("the type of \"{}\"", name); },
               [&] { read_tensor_type(unwrap(type, port).tensor_type(), port); });
  if (port.key_dtype != DataType::Undefined) port.shape.reset();  // each value is one number
  return port;
}

Port read_input_port(const onnx::ValueInfoProto& info) {
  Port port = read_port(info.name(), info.type());
  const onnx::TypeProto& element = unwrap(info.type(), port);
  require(element.has_tensor_type() || element.value_case() == onnx::TypeProto::VALUE_NOT_SET,
          "the input \"{}\" is not a dense tensor, nor a sequence or map of them, which is not supported",
          info.name());
  return port;
}

Opsets read_opsets(const Repeated<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& entry : imports) {
    const std::string_view domain = canonical_domain(entry.domain());
    const int64_t version = entry.version();
    require(version >= (domain.empty() ? 1 : 0) && version <= INT_MAX, "{} is not an opset version", version);
    if (domain.empty() && version > kLatestOpset) {
      log(Severity::Notice,
          format("opset {} is newer than {}, the latest that is known, so operators have the "
                 "meaning that they have there",
                 version, kLatestOpset));
    }
    opsets[domain] = std::max(opsets[domain], static_cast<int>(version));  // ONNX binds to the highest
  }
  return opsets;
}

LocalFunctions::LocalFunctions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    const Key key{function.name(), canonical_domain(function.domain()), function.overload()};
    require(functions_.emplace(key, &function).second, "the function \"{}\" is defined twice",
            function.name());
  }
  inlined_size(model.graph().node(), 0);
}

const onnx::FunctionProto* LocalFunctions::called_by(const onnx::NodeProto& node) const {
  const auto found = functions_.find({node.op_type(), canonical_domain(node.domain()), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

int64_t LocalFunctions::inlined_size(const Repeated<onnx::NodeProto>& nodes, int64_t depth) {
  int64_t size = 0;
  for (const onnx::NodeProto& node : nodes) {
    const onnx::FunctionProto* function = called_by(node);
    size += 1 + (function != nullptr ? inlined_size(*function, depth + 1) : 0);
    for (const onnx::AttributeProto& attribute : node.attribute())
      size += inlined_size(attribute.g().node(), depth);
    check_node_count(size);
  }
  return size;
}

int64_t LocalFunctions::inlined_size(const onnx::FunctionProto& function, int64_t depth) {
  constexpr int64_t kBeingMeasured = -1;
  const auto [entry, is_new] = sizes_.emplace(&function, kBeingMeasured);
  int64_t& size = entry->second;
  if (is_new) {
    check_nesting(depth, "functions");
    size = inlined_size(function.node(), depth);
  }
  require(size != kBeingMeasured, "the function \"{}\" is recursive, which ONNX does not allow",
          function.name());
  return size;
}

}  // namespace onnxrun
