// GroupedMatMul: each row is multiplied by the matrices that it selects, as in a mixture of experts.
#include <algorithm>
#include <numeric>

#include "ops/indexing/addressing.h"

namespace onnxrun {
namespace {

enum Input : size_t { kRowsIn, kWeights, kSelections, kBias };

template <class T>
void add_product(const T* row, const T* matrix, int64_t depth, std::span<T> sums, bool transposed) {
  const int64_t columns = std::ssize(sums);
  if (transposed) {
    for (int64_t n = 0; n < columns; ++n)
      sums[n] += std::transform_reduce(row, row + depth, matrix + n * depth, T{0});
    return;
  }
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t n = 0; n < columns; ++n) sums[n] += row[k] * matrix[k * columns + n];
  }
}

void grouped_matmul(OpContext& op) {
  const bool transposed = op.flag("transB");
  const Shape& input = op.shape(kRowsIn);
  const Shape& weights = op.shape(kWeights);
  const Shape& selections = op.shape(kSelections);
  require(input.size() == 2 && weights.size() == 3 && selections.size() == 2 && selections[0] == input[0] &&
              weights[transposed ? 2 : 1] == input[1],
          "the input {}, the weights {} and the group indices {} do not fit together", input, weights,
          selections);
  const int64_t groups = weights[0];
  const int64_t depth = input[1];
  const int64_t columns = weights[transposed ? 1 : 2];
  const DataType dtype = op.common_dtype(kRowsIn, kSelections);
  if (op.has_input(kBias)) {
    const TensorType bias{dtype, {groups, columns}};
    require(op.type(kBias) == bias, "the bias must be {}, but is {}", bias, op.type(kBias));
  }
  op.output(dtype, {input[0], selections[1], columns});
  const int64_t picks = op.count(kSelections);
  op.flops(2.0 * static_cast<double>(picks) * static_cast<double>(depth * columns));

  const IndexInput group_of(op, kSelections);
  op.run<Floats>(dtype, "grouped product", [=, each = selections[1]]<class T>(const Buffers& io) {
    parallel_ranges(picks, depth * columns + 1, [&](int64_t begin, int64_t end) {
      for (int64_t pick = begin; pick < end; ++pick) {
        const int64_t group = group_of(io, pick);
        if (group < 0 || group >= groups) fail(Fault::Run, "the group {} is not one of {}", group, groups);
        const std::span<T> sums(io.out<T>() + pick * columns, columns);
        std::ranges::fill(sums, T{0});
        if (const T* bias = io.in<T>(kBias)) std::copy_n(bias + group * columns, columns, sums.begin());
        add_product(io.in<T>(kRowsIn) + pick / each * depth, io.in<T>(kWeights) + group * depth * columns,
                    depth, sums, transposed);
      }
    });
  });
}

const OperatorRows kRows{{"GroupedMatMul", 29, 4, grouped_matmul, WidensHalves}};

}  // namespace
}  // namespace onnxrun
