// Small models in protobuf's text form, for tests that see the public interface alone.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "onnxrun.h"

namespace onnxrun::testing {

// A dimension is a number or a name.
inline std::string tensor_type(DataType dtype, std::initializer_list<std::string> shape) {
  std::string text = "tensor_type { elem_type: " + std::to_string(static_cast<int>(dtype)) + " shape {";
  for (const std::string& size : shape)
    text += size[0] <= '9' ? " dim { dim_value: " + size + " }" : " dim { dim_param: '" + size + "' }";
  return text + " } }";
}

inline std::string input(const std::string& name,
                         const std::string& type = tensor_type(DataType::Float32, {"n"})) {
  return "input { name: '" + name + "' type { " + type + " } }\n";
}

inline std::string output(const std::string& name) { return "output { name: '" + name + "' }\n"; }

inline std::string node(const std::string& op, std::initializer_list<std::string> inputs,
                        const std::string& result, const std::string& more = "") {
  std::string text = "node { op_type: '" + op + "' output: '" + result + "' " + more;
  for (const std::string& name : inputs) text += " input: '" + name + "'";
  return text + " }\n";
}

inline std::string model_text(const std::string& graph) {
  return "ir_version: 10 producer_name: 'hand' metadata_props { key: 'colour' value: 'red' }\n"
         "opset_import { version: 21 } opset_import { domain: 'ai.onnx.ml' version: 2 }\n"
         "opset_import { domain: 'mine' version: 1 } graph { name: 'main' " +
         graph + " }";
}

inline Session session_of(const std::string& graph, const Options& options = {}) {
  return Session(ModelFile::from_bytes(model_text(graph)), options);
}

// y = relu(a + b)
inline const std::string kAddRelu =
    input("a") + input("b") + node("Add", {"a", "b"}, "sum") + node("Relu", {"sum"}, "y") + output("y");

// Counts to `trips`.
inline const std::string kLoop =
    input("trips", tensor_type(DataType::Int64, {})) + input("x") + output("y") +
    node("Loop", {"trips", "", "x"}, "y",
         "attribute { name: 'body' type: GRAPH g { " + input("i", "") + input("go", "") + input("v", "") +
             node("Sin", {"v"}, "w") + output("go") + output("w") + " } }");

inline Array floats(const std::string& name, const std::vector<float>& values) {
  return Array{name, DataType::Float32, {std::ssize(values)}, values.data()}.copy();
}

inline Array strings(const std::string& name, const std::vector<std::string_view>& values) {
  return Array{name, DataType::String, {std::ssize(values)}, values.data()}.copy();
}

template <class T = float>
std::vector<T> elements(const Array& array) {
  const T* first = static_cast<const T*>(array.data);
  return {first, first + array.count()};
}

}  // namespace onnxrun::testing
