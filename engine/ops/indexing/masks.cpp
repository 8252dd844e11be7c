// Operators that choose between two values by position.
#include <algorithm>

#include "core/convert.h"
#include "kernels/copy/strided_copy.h"
#include "ops/indexing/addressing.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

void trilu(OpContext& op) {
  const bool upper = op.flag("upper", true);
  const Shape& shape = op.shape(0);
  require(shape.size() >= 2, "the input must have at least 2 dimensions, but has the shape {}", shape);
  std::optional<IndexInput> diagonal;
  if (op.has_input(1)) {
    require(op.count(1) == 1, "k must be a single value, but is {}", op.type(1));
    diagonal.emplace(op, 1);
  }
  op.output(op.type(0));
  op.in_place(0);

  const int64_t all_rows = element_count(shape, 0, op.rank(0) - 1);
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  op.run("trilu", [=, size = size_of(op.dtype(0))](const Buffers& io) {
    const int64_t k = std::clamp(diagonal ? (*diagonal)(io, 0) : 0, -rows, columns);
    const int64_t row_bytes = columns * size;
    parallel_ranges(all_rows, columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t edge = std::clamp<int64_t>(row % rows + k + (upper ? 0 : 1), 0, columns) * size;
        const Range kept = upper ? Range{edge, row_bytes} : Range{0, edge};
        std::byte* out = io.out() + row * row_bytes;
        std::memmove(out + kept.begin, io.in(0) + row * row_bytes + kept.begin, kept.size());
        std::memset(out + (upper ? 0 : edge), 0, row_bytes - kept.size());
      }
    });
  });
}

void one_hot(OpContext& op) {
  const int64_t axis = op.axis(op.rank(0) + 1, -1);
  const DataType index_type = op.dtype(0);
  for (const size_t input : {0, 1}) {
    if (!is_integer(op.dtype(input)) && !is_float(op.dtype(input))) refuse_type(op.dtype(input));
  }
  require(op.count(1) == 1, "depth must be a single value, but is {}", op.type(1));
  require(op.count(2) == 2, "values must hold an off value and an on value, but is {}", op.type(2));
  const int64_t depth = values_as<int64_t>(op.value(1))[0];
  require(depth >= 0, "depth is {}, but may not be negative", depth);
  op.output(op.dtype(2), with_axis(op.shape(0), axis, depth));

  const bool counts_from_end = op.opset() >= 11 && index_type != DataType::UInt64;
  const int64_t count = op.count(0);
  const int64_t inner = element_count(op.shape(0), axis, op.rank(0));
  op.scratch(count * sizeof(int64_t));
  op.run("one-hot", [=, size = size_of(op.dtype(2))](const Buffers& io) {
    auto* indices = reinterpret_cast<int64_t*>(io.scratch);
    convert(io.in(0), index_type, indices, DataType::Int64, count);
    kernels::fill(io.in(2), size, io.out(), count * depth);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t hot = indices[i] < 0 && counts_from_end ? indices[i] + depth : indices[i];
      if (hot < 0 || hot >= depth) continue;
      std::memcpy(io.out() + ((i / inner * depth + hot) * inner + i % inner) * size, io.in(2) + size, size);
    }
  });
}

const OperatorRows kRows{{"OneHot", 9, 3, one_hot, Copies}, {"Trilu", 14, 2, trilu, Copies}};

}  // namespace
}  // namespace onnxrun
