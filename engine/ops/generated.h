// Operators whose every output element is a function of its position.
#pragma once

#include <algorithm>
#include <array>

#include "core/convert.h"
#include "core/system/threads.h"
#include "ops/op.h"

namespace onnxrun {

// States the only output, and fills it with `element(index)`, a double, cast to the output's type. Each time
// the node runs, `begin(io)` gives that function.
template <class Begin>
void generate_anew(OpContext& op, const TensorType& type, std::string name, Begin begin) {
  require(is_float(type.dtype) || is_integer(type.dtype) || type.dtype == DataType::Bool,
          "the output cannot be {}", type.dtype);
  op.output(type);
  op.run(std::move(name), [=, count = type.count(), dtype = type.dtype](const Buffers& io) {
    constexpr int64_t kChunk = 256;
    constexpr int64_t kCost = 16;
    const auto element = begin(io);
    parallel_ranges(count, kCost, [&](int64_t start, int64_t end) {
      std::array<double, kChunk> values;
      for (int64_t first = start; first < end; first += kChunk) {
        const int64_t size = std::min(kChunk, end - first);
        for (int64_t i = 0; i < size; ++i) values[i] = element(first + i);
        convert(values.data(), DataType::Float64, io.out() + first * size_of(dtype), dtype, size);
      }
    });
  });
}

// The same, with `element(io, index)`.
template <class Element>
void generate(OpContext& op, const TensorType& type, std::string name, Element element) {
  generate_anew(op, type, std::move(name),
                [element](const Buffers& io) { return [&](int64_t index) { return element(io, index); }; });
}

}  // namespace onnxrun
