// ONNX's own files for values: TensorProto, SequenceProto, MapProto and OptionalProto.
#pragma once

#include <span>
#include <string>

#include "core/tensor.h"
#include "onnxrun.h"

namespace onnxrun::toolkit {

// Nothing in a file says which of the four messages it holds; the model's declaration does.
struct PbForm {
  bool is_sequence = false;
  bool is_optional = false;
  bool is_map = false;
};

inline PbForm form_of(const Port& port) {
  return {port.is_sequence, port.is_optional, port.key_dtype != DataType::Undefined};
}

// The result has its own copy of the elements. An empty sequence has the type Undefined.
Tensor read_pb(std::span<const std::byte> bytes, PbForm form, std::string* name = nullptr);

// A sequence, a map or None is written as such, whatever `form` says.
std::string write_pb(const Tensor& tensor, const std::string& name, PbForm form);

}  // namespace onnxrun::toolkit
