// What a model declares: the types of values, opsets, and functions of its own.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "graph/model.h"

namespace onnxrun {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// A type that the engine cannot hold is refused in an input. Elsewhere it is left unsaid, so that the error
// is about the operator that would make it.
Port read_input_port(const onnx::ValueInfoProto& info);
Port read_port(const std::string& name, const onnx::TypeProto& type);

// The default domain has two spellings. This gives "" for both.
inline std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

using Opsets = std::map<std::string_view, int>;  // by canonical domain

Opsets read_opsets(const Repeated<onnx::OperatorSetIdProto>& imports);

class LocalFunctions {
 public:
  // Refuses functions that call themselves or that would inline to too many nodes, before any work is spent
  // on that.
  explicit LocalFunctions(const onnx::ModelProto& model);

  // Null if the node is not a call.
  const onnx::FunctionProto* called_by(const onnx::NodeProto& node) const;

 private:
  int64_t inlined_size(const Repeated<onnx::NodeProto>& nodes, int64_t depth);
  int64_t inlined_size(const onnx::FunctionProto& function, int64_t depth);

  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;  // name, domain, overload
  std::map<Key, const onnx::FunctionProto*> functions_;
  std::unordered_map<const onnx::FunctionProto*, int64_t> sizes_;
};

}  // namespace onnxrun
