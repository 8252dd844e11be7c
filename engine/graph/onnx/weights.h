// A model's tensors, wherever and however it stores them.
#pragma once

#include <memory>
#include <unordered_map>

#include "core/system/machine.h"
#include "graph/onnx/external_data.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace onnxrun {

// Each message is decoded once, however often the function that holds it is called.
class WeightReader {
 public:
  // `stripped_file` is what strip_tensor_data was given, and is empty for a model that did not pass through
  // that.
  WeightReader(ExternalData external_data, Bytes stripped_file, std::shared_ptr<const Storage> storage)
      : external_data_(std::move(external_data)),
        stripped_file_(stripped_file),
        storage_(std::move(storage)) {}

  Tensor read(const onnx::TensorProto& proto);
  Tensor read(const onnx::SparseTensorProto& proto);

  size_t total_bytes() const { return total_bytes_; }
  const std::vector<std::string>& data_files() const { return external_data_.paths(); }

 private:
  template <class Proto>
  Tensor read_once(const Proto& proto);
  Tensor decode(const onnx::TensorProto& proto);
  Tensor decode(const onnx::SparseTensorProto& proto);

  ExternalData external_data_;
  Bytes stripped_file_;
  std::shared_ptr<const Storage> storage_;
  std::unordered_map<const void*, Tensor> decoded_;
  size_t total_bytes_ = 0;
  size_t copied_bytes_ = 0;
  size_t memory_ = available_memory();
};

}  // namespace onnxrun
