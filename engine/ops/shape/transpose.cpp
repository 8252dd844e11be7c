// Transpose.
#include <algorithm>

#include "ops/parameters.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

void transpose(OpContext& op) {
  const Shape& input = op.shape(0);
  const auto parse = [&] {
    const Ints axes = iota(op.rank(0));
    const Ints order = op.attribute("perm", Ints(axes.rbegin(), axes.rend()));
    require(std::ranges::is_permutation(order, axes), "perm is {}, but must list each axis of {} once", order,
            input);
    return TransposeParameters{order};
  };
  const Ints& order = op.parameters<TransposeParameters>(parse).order;
  read_strided(op, "transpose", permute(input, order), permute(strides_of(input), order));
  op.divisible([order](int64_t axis, Range rows) { return Band{{{0, order[axis], rows}}}; });
}

const OperatorRows kRows{{"Transpose", 1, 1, transpose, Moves}};

}  // namespace
}  // namespace onnxrun
