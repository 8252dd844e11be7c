// Between TensorProto and Tensor, for .pb files and for the weights of a model.
#pragma once

#include "core/system/mapped_file.h"
#include "core/tensor.h"

namespace onnx {
class TensorProto;
}

namespace onnxrun {

TensorType type_of(const onnx::TensorProto& proto);

// The size of the elements as raw_data, in which narrow types are packed.
size_t raw_size(const TensorType& type);

// A large result points into `raw` if there is a `storage` to keep that alive; any other is an aligned copy.
Tensor decode_raw(const TensorType& type, Bytes raw, std::shared_ptr<const Storage> storage = nullptr);

// Copies the elements that the message itself holds.
Tensor decode_tensor(const onnx::TensorProto& proto);

void encode_tensor(const Tensor& tensor, onnx::TensorProto& proto);

}  // namespace onnxrun
