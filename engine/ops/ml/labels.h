// Lists of labels, categories and keys, which the operators of ai.onnx.ml hold as strings or as numbers.
#pragma once

#include <string>
#include <unordered_map>

#include "ops/op.h"

namespace onnxrun::ml {

Tensor tensor_of_strings(const Strings& strings);

// Whichever of the two attributes the node has.
Tensor read_labels(OpContext& op, std::string_view strings, std::string_view integers);

// Finds labels in a list. Any two NaNs are equal, and of equal labels the last is found.
class LabelIndex {
 public:
  static constexpr int64_t kAbsent = -1;

  explicit LabelIndex(const Tensor& labels);

  DataType dtype() const { return dtype_; }
  int64_t size() const { return size_; }

  // The position of element `index` of `labels`, which are of `dtype()`.
  int64_t find(const std::byte* labels, int64_t index) const;

 private:
  // The bytes of a string, or those of a number in one form for all that equal it.
  std::string key(const std::byte* labels, int64_t index) const;

  DataType dtype_;
  int64_t size_;
  std::unordered_map<std::string, int64_t> positions_;
};

}  // namespace onnxrun::ml
