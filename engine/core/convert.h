// Changing the element type, as ONNX's Cast defines it.
#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"

namespace onnxrun {

struct CastRules {
  enum class Rounding { Up, Down, Nearest };

  bool saturate = true;              // to the 8-bit floats
  Rounding rounding = Rounding::Up;  // to float8_e8m0
};

// Between any two types, strings included. Integers never pass through a float.
void convert(const void* source, DataType from, void* target, DataType to, int64_t count,
             const CastRules& rules = {});

// Shares the elements if the tensor has that type already.
Tensor convert(const Tensor& tensor, DataType to);

template <class T>
std::vector<T> values_as(const Tensor& tensor) {
  const Tensor converted = convert(tensor.aligned(), kDataTypeOf<T>);
  return {converted.data<T>(), converted.data<T>() + converted.count()};
}

}  // namespace onnxrun
