// Operators whose every output element is a function of its position.
#pragma once

#include <algorithm>
#include <array>

#include "core/convert.h"
#include "core/system/threads.h"
#include "ops/op.h"

namespace onnxrun {

// States the only output, and fills it with `element(io, index)`, a double, cast to the output's type.
template <class Element>
void generate(OpContext& op, const TensorType& type, std::string name, Element element) {
  require(is_float(type.dtype) || is_integer(type.dtype) || type.dtype == DataType::Bool,
          "the output cannot be {}", type.dtype);
  op.output(type);
  op.run(std::move(name), [=, count = type.count(), dtype = type.dtype](const Buffers& io) {
    constexpr int64_t kChunk = 256;
    constexpr int64_t kCost = 16;
    parallel_ranges(count, kCost, [&](int64_t begin, int64_t end) {
      std::array<double, kChunk> values;
      for (int64_t first = begin; first < end; first += kChunk) {
        const int64_t size = std::min(kChunk, end - first);
        for (int64_t i = 0; i < size; ++i) values[i] = element(io, first + i);
        convert(values.data(), DataType::Float64, io.out() + first * size_of(dtype), dtype, size);
      }
    });
  });
}

}  // namespace onnxrun
