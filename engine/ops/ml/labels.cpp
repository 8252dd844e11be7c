#include "ops/ml/labels.h"

#include <cmath>

namespace onnxrun::ml {

Tensor tensor_of_strings(const Strings& strings) {
  return Tensor::list(std::vector<Text>(strings.begin(), strings.end()));
}

Tensor read_labels(OpContext& op, std::string_view strings, std::string_view integers) {
  const Strings texts = op.attribute(strings, Strings());
  const Ints numbers = op.attribute(integers, Ints());
  require(texts.empty() != numbers.empty(), "exactly one of {} and {} must be given", strings, integers);
  return texts.empty() ? Tensor::list(numbers) : tensor_of_strings(texts);
}

LabelIndex::LabelIndex(const Tensor& labels) : dtype_(labels.dtype()), size_(labels.count()) {
  for (int64_t index = 0; index < size_; ++index) positions_[key(labels.data(), index)] = index;
}

int64_t LabelIndex::find(const std::byte* labels, int64_t index) const {
  const auto found = positions_.find(key(labels, index));
  return found == positions_.end() ? kAbsent : found->second;
}

std::string LabelIndex::key(const std::byte* labels, int64_t index) const {
  if (dtype_ == DataType::String) return std::string(reinterpret_cast<const Text*>(labels)[index].view());
  std::string bytes;
  Numbers::dispatch(dtype_, [&]<class T>() {
    const T label = reinterpret_cast<const T*>(labels)[index] + T{0};  // -0 becomes 0
    if (!std::isnan(label)) bytes.assign(reinterpret_cast<const char*>(&label), sizeof label);
  });
  return bytes;
}

}  // namespace onnxrun::ml
