// Plain ways to look at a tensor of any type, for reports and files. None of them is on the path of a run.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "core/convert.h"

namespace onnxrun::toolkit {

// Elements [range.begin, range.end) in row-major order, as a vector that shares them.
Tensor flat_slice(const Tensor& tensor, Range range);

// Calls `visit(values, first)` on successive spans of the elements, converted to T.
template <class T, class Visitor>
void for_each_chunk(const Tensor& tensor, const Visitor& visit) {
  constexpr int64_t kChunk = 1024;
  std::array<T, kChunk> chunk;
  const Tensor source = tensor.aligned();
  const int64_t count = source.count();
  for (int64_t first = 0; first < count; first += kChunk) {
    const int64_t size = std::min(kChunk, count - first);
    convert(source.data() + first * size_of(source.dtype()), source.dtype(), chunk.data(), kDataTypeOf<T>,
            size);
    visit(std::span<const T>(chunk.data(), size), first);
  }
}

// The shortest text that reads back as the same element. A string is given as it is.
std::string element_text(const Tensor& tensor, int64_t index);

// A long double holds every 64-bit integer exactly.
struct Statistics {
  long double min = 0;
  long double max = 0;
  long double sum = 0;
};

// Of a tensor of numbers or booleans. As in NumPy, one NaN makes them all NaN. So are min and max of nothing.
Statistics statistics_of(const Tensor& tensor);

// A copy whose axis i is the tensor's axis order[i].
Tensor permute_axes(const Tensor& tensor, const Ints& order);

}  // namespace onnxrun::toolkit
