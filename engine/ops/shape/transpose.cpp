// Operators that reorder axes.
#include <algorithm>

#include "ops/expansion.h"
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

struct Blocks {
  int64_t batch, channels, height, width, block;
};

Blocks read_blocks(OpContext& op) {
  const int64_t block = op.attribute<int64_t>("blocksize");
  const Shape& shape = op.shape(0);
  require(block > 0, "blocksize is {}, but must be positive", block);
  require(shape.size() == 4, "the input must have 4 dimensions, but has the shape {}", shape);
  return {shape[0], shape[1], shape[2], shape[3], block};
}

void transpose_as(OpContext& op, const Shape& split, Ints order, const Shape& result) {
  Expansion e(op);
  e.finish({e.reshape(e.transpose(e.reshape(e.input(0), split), std::move(order)), result)});
}

void depth_to_space(OpContext& op) {
  const bool depth_first = op.choice("mode", {"DCR", "CRD"}) == 0;
  const auto [batch, channels, height, width, block] = read_blocks(op);
  const int64_t area = checked_mul(block, block);
  require(channels % area == 0, "{} channels do not divide into blocks of {}x{}", channels, block, block);
  const int64_t depth = channels / area;
  const Shape result{batch, depth, checked_mul(height, block), checked_mul(width, block)};
  if (depth_first) {
    transpose_as(op, {batch, block, block, depth, height, width}, {0, 3, 4, 1, 5, 2}, result);
  } else {
    transpose_as(op, {batch, depth, block, block, height, width}, {0, 1, 4, 2, 5, 3}, result);
  }
}

void space_to_depth(OpContext& op) {
  const bool depth_first = op.choice("mode", {"DCR", "CRD"}) == 0;
  const auto [batch, channels, height, width, block] = read_blocks(op);
  require(height % block == 0 && width % block == 0, "a {}x{} image does not divide into blocks of {}x{}",
          height, width, block, block);
  transpose_as(op, {batch, channels, height / block, block, width / block, block},
               depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4},
               {batch, checked_mul(channels, checked_mul(block, block)), height / block, width / block});
}

const OperatorRows kRows{
    {"DepthToSpace", 1, 1, depth_to_space},
    {"SpaceToDepth", 1, 1, space_to_depth},
    {"Transpose", 1, 1, transpose, Moves},
};

}  // namespace
}  // namespace onnxrun
