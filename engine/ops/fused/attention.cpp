// FusedAttention(Q, K, V, mask) is Softmax(scale * Q K + mask) V, with K as [..., depth, keys]. Each operand
// is its input transposed by its layout, and the result is the output transposed by the output's.
// A mask of bools is not added: scores become `fill` where it is false, or with `fill_where_true` where it is
// true.
#include "kernels/attention/attention.h"

#include <algorithm>

#include "ops/expansion.h"
#include "ops/parameters.h"

namespace onnxrun {
namespace {

enum Input : size_t { kQ, kK, kV, kMask };

Ints order_of(const Ints& layout, int64_t rank) { return layout.empty() ? iota(rank) : layout; }

struct Operand {
  Ints order;
  Shape shape;
  Ints strides;  // 0 along an axis of size 1

  Operand(const Shape& stored, Ints permutation)
      : order(std::move(permutation)),
        shape(permute(stored, order)),
        strides(permute(strides_of(stored), order)) {
    for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
  }

  Shape heads() const { return {shape.begin(), shape.end() - 2}; }
  int64_t rows() const { return shape.end()[-2]; }
  int64_t columns() const { return shape.back(); }
  bool has_dense_rows() const { return strides.back() <= 1; }
  bool has_dense_columns() const { return strides.end()[-2] <= 1; }
};

void transpose_first(OpContext& op, size_t index, const Ints& order) {
  Expansion e(op);
  ValueIds inputs;
  for (size_t input = 0; input < op.input_count(); ++input) inputs.push_back(e.input(input));
  inputs[index] = e.transpose(inputs[index], order);
  AttentionParameters parameters = *op.node().as<AttentionParameters>();
  parameters.layouts[index].clear();
  e.finish({e.with_parameters("FusedAttention", inputs, parameters)});
}

// Along any axis of the heads, and along the queries.
Divider divider_of(const std::vector<Operand>& operands, const Shape& mask, const Ints& output_order) {
  return [=, logical_axes = inverse_permutation(output_order)](int64_t output_axis,
                                                               Range rows) -> std::optional<Band> {
    const int64_t rank = std::ssize(logical_axes);
    const int64_t axis = logical_axes[output_axis];
    if (axis == rank - 1) return std::nullopt;
    Band band;
    for (size_t index = 0; index < (axis == rank - 2 ? 1 : operands.size()); ++index) {
      if (operands[index].shape[axis] != 1) band.inputs.push_back({index, operands[index].order[axis], rows});
    }
    const int64_t mask_axis = axis - rank + std::ssize(mask);
    if (mask_axis >= 0 && mask[mask_axis] != 1) band.inputs.push_back({kMask, mask_axis, rows});
    return band;
  };
}

void fused_attention(OpContext& op) {
  const AttentionParameters& given = *op.node().as<AttentionParameters>();
  const kernels::Attention::Selection selection{given.fill, given.fill_where_true};
  const bool selects = op.has_input(kMask) && op.dtype(kMask) == DataType::Bool;
  const int64_t rank = op.rank(kQ);
  if (op.common_dtype(kQ, selects ? kMask : kMask + 1) != DataType::Float32) refuse_type(op.dtype(kQ));
  require(rank >= 2 && op.rank(kK) == rank && op.rank(kV) == rank,
          "Q, K and V must have one rank of at least 2, but are {}, {} and {}", op.shape(kQ), op.shape(kK),
          op.shape(kV));
  std::vector<Operand> operands;
  for (const size_t index : {kQ, kK, kV})
    operands.emplace_back(op.shape(index), order_of(given.layouts[index], rank));
  const Operand& q = operands[kQ];
  const Operand& k = operands[kK];
  const Operand& v = operands[kV];
  const Ints output_order = order_of(given.output_layout, rank);
  require(q.columns() == k.rows() && k.columns() == v.rows(), "{} by {} by {} is no product", q.shape,
          k.shape, v.shape);

  for (const size_t index : {kQ, kK, kV}) {
    const Operand& operand = operands[index];
    const bool readable = operand.has_dense_rows() || (index != kQ && operand.has_dense_columns());
    if (!readable && op.count(index) > 0) return transpose_first(op, index, operand.order);
  }

  const Shape heads = broadcast(broadcast(q.heads(), k.heads()), v.heads());
  Shape shape = heads;
  shape.push_back(q.rows());
  shape.push_back(k.columns());
  const Shape mask = op.has_input(kMask) ? op.shape(kMask) : Shape();
  require(broadcast(shape, mask) == shape, "the mask, {}, does not broadcast to the scores, {}", mask, shape);
  const Ints mask_strides = broadcast_strides(mask, shape);
  shape.back() = v.columns();
  const Shape stored = permute(shape, inverse_permutation(output_order));
  op.output(DataType::Float32, stored);
  op.divisible(divider_of(operands, mask, output_order));
  if (op.shapes_only()) return;

  const kernels::Attention problem{.heads = heads,
                                   .queries = q.rows(),
                                   .keys = k.columns(),
                                   .depth = q.columns(),
                                   .value_depth = v.columns(),
                                   .q_strides = q.strides,
                                   .k_strides = k.strides,
                                   .v_strides = v.strides,
                                   .mask_strides = mask_strides,
                                   .output_strides = Operand(stored, output_order).strides,
                                   .scale = given.scale,
                                   .zero_masked_rows = given.zero_masked_rows,
                                   .zero_nan_rows = given.zero_nan_rows,
                                   .scales_first = given.scales_first,
                                   .selection = selects ? std::optional(selection) : std::nullopt};
  op.flops(2.0 * element_count(heads) * problem.queries * problem.keys *
           (problem.depth + problem.value_depth));
  op.scratch(kernels::scratch_bytes(problem));
  op.run("attention", [=](const Buffers& io) {
    kernels::attend(problem, io.in<float>(kQ), io.in<float>(kK), io.in<float>(kV), io.in(kMask),
                    io.out<float>(), io.scratch);
  });
}

const OperatorRows kRows{{"FusedAttention", 1, 4, fused_attention, Internal}};

}  // namespace
}  // namespace onnxrun
