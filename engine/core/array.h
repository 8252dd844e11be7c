// Between the engine's Tensor and the interface's Array. Only strings are copied.
#pragma once

#include <vector>

#include "core/tensor.h"
#include "onnxrun.h"

namespace onnxrun {

// Each shares the other's storage. A value that has none, or an owner that is not ours, is only borrowed.
Array to_array(const Tensor& tensor, std::string name = {});
Tensor to_tensor(const Array& array);  // a malformed array is a Fault::Input

std::vector<Array> to_arrays(const NamedTensors& tensors);
NamedTensors to_tensors(const std::vector<Array>& arrays);

// A type alone, as the steps of a plan have it.
Array to_array(const TensorType& type);
TensorType type_of(const Array& array);

// `tensor`, with a copy of whatever it borrows.
Tensor owned(Tensor tensor);

}  // namespace onnxrun
