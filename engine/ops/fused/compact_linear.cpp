// The operators that read compact weights.
#include <algorithm>

#include "core/system/threads.h"
#include "ops/fused/compact_weights.h"
#include "ops/fused/offers.h"
#include "ops/indexing/addressing.h"

namespace onnxrun {
namespace {

using compact_input::kBias;
using compact_input::kCodes;
using kernels::CompactMatrix;
using kernels::CompactProduct;

// The shape of input 0, with `columns` in the place of its depth.
Shape product_shape(const OpContext& op, int64_t depth, int64_t columns) {
  if (op.dtype(0) != DataType::Float32) refuse_type(op.dtype(0));
  Shape shape = op.shape(0);
  require(!shape.empty() && shape.back() == depth, "an input of {} does not fit weights of {} by {}", shape,
          depth, columns);
  shape.back() = columns;
  return shape;
}

// CompactLinear(x, codes, bias, residual, scales, zero points) is as Linear.
void compact_linear(OpContext& op) {
  constexpr size_t kResidual = 3;
  const CompactParameters& parameters = CompactWeights::parameters(op);
  CompactWeights weights(op);
  const int64_t columns = weights.matrix().columns;
  const Shape shape = product_shape(op, parameters.depth, columns);
  const int64_t rows = element_count(shape, 0, op.rank(0) - 1);
  if (op.has_input(kResidual) && op.node().inputs[kResidual] != op.node().inputs[0]) op.in_place(kResidual);
  op.output(DataType::Float32, shape);
  op.flops(2.0 * rows * parameters.depth * columns);
  op.divisible_along(iota(op.rank(0) - 1), {0, kResidual});
  if (!op.has_input(kResidual)) op.any_layout(keeping_last_axis);
  op.takes_epilogue(open_epilogue(op, parameters, kBias, kResidual));
  if (op.shapes_only()) return;

  weights.pack(op);
  const CompactProduct product(rows, weights.matrix(), parameters.may_quantize);
  op.scratch(product.scratch_bytes());
  op.run(kernel_name(product), [product, weights, activation = parameters.activation](const Buffers& io) {
    const int64_t stride = weights.matrix().columns;
    product(io.in<float>(0),
            {io.out<float>(), stride, 1, io.in<float>(kBias), io.in<float>(kResidual), activation},
            io.scratch);
  });
}

// CompactRows(indices, codes) gathers columns of the matrix, as rows. It reads a table in the form that a
// product has packed it in, and so the table is held once.
void compact_rows(OpContext& op) {
  CompactWeights weights(op);
  const IndexInput indices(op, 0);
  Shape shape = op.shape(0);
  shape.push_back(op.shape(kCodes)[CompactWeights::parameters(op).transposed ? 1 : 0]);
  op.output(op.dtype(kCodes), shape);
  if (op.shapes_only()) return;

  weights.pack(op);
  const int64_t bytes = shape.back() * size_of(op.dtype(kCodes));
  op.run("gather", [=, count = op.count(0),
                    is_signed = op.dtype(kCodes) == DataType::Int8](const Buffers& io) {
    const CompactMatrix& table = weights.matrix();
    parallel_ranges(count, bytes, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        kernels::unpack_column(table, indices.within(io, i, table.columns), is_signed, io.out() + i * bytes);
    });
  });
}

// The experts' matrices stand side by side. Each meets all the rows that have chosen it in one product.
struct Experts {
  static constexpr size_t kChoices = 3;
  static constexpr int64_t kMostRows = 96;

  CompactWeights weights;
  int64_t columns;  // of each
  int64_t choices;
  int64_t choices_per_row;
  bool may_quantize;

  // An expert's columns need not start a panel.
  int64_t stride() const { return round_up(columns, kernels::kCompactPanel) + kernels::kCompactPanel; }
  int64_t most_rows() const { return std::min(choices, kMostRows); }
  int64_t staged_floats() const {
    return round_up(most_rows() * (weights.matrix().depth + stride()), kAlignment);
  }

  size_t scratch_bytes() const {
    size_t bytes = 0;
    for (int64_t rows = 1; rows <= most_rows(); ++rows)
      bytes = std::max(bytes, CompactProduct(rows, weights.matrix(), may_quantize).scratch_bytes());
    return staged_floats() * sizeof(float) + bytes;
  }

  void multiply(const Buffers& io, int64_t expert, std::span<const int64_t> places) const {
    const int64_t depth = weights.matrix().depth;
    const int64_t rows = std::ssize(places);
    auto* const inputs = reinterpret_cast<float*>(io.scratch);
    float* const results = inputs + rows * depth;
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(io.in<float>(0) + places[row] / choices_per_row * depth, depth, inputs + row * depth);
    const int64_t skipped = expert * columns % kernels::kCompactPanel;
    const Range own{expert * columns - skipped, (expert + 1) * columns};
    const auto* bias = io.in<float>(kBias);
    CompactProduct(rows, slice(weights.matrix(), own), may_quantize)(
        inputs, {.data = results, .stride = stride(), .bias = bias != nullptr ? bias + own.begin : nullptr},
        io.scratch + staged_floats() * sizeof(float));
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(results + row * stride() + skipped, columns, io.out<float>() + places[row] * columns);
  }

  void operator()(const Buffers& io) const {
    std::array<int64_t, kMostRows> places{};
    for (int64_t expert = 0; expert * columns < weights.matrix().columns; ++expert) {
      size_t count = 0;
      for (int64_t place = 0; place < choices; ++place) {
        if (io.in<int64_t>(kChoices)[place] == expert) places[count++] = place;
        if (count == kMostRows || (count > 0 && place == choices - 1))
          multiply(io, expert, std::span(places).first(std::exchange(count, 0)));
      }
    }
  }
};

// ExpertLinear(x, codes, bias, choices, scales, zero points). The choices are [tokens, k], as TopK gives
// them, and x is [tokens, k, depth] or [tokens, 1, depth].
void expert_linear(OpContext& op) {
  const auto columns = op.attribute<int64_t>("columns");
  const CompactParameters& parameters = CompactWeights::parameters(op);
  CompactWeights weights(op);
  Shape shape = product_shape(op, parameters.depth, columns);
  const Shape& choices = op.shape(Experts::kChoices);
  require(shape[0] == choices[0], "the input has {} tokens, but router_probs has {}", shape[0], choices[0]);
  const int64_t rows_per_token = std::exchange(shape[1], choices[1]);
  op.output(DataType::Float32, shape);
  op.flops(2.0 * element_count(shape) * parameters.depth);
  if (op.shapes_only()) return;

  weights.pack(op);
  const Experts experts{weights, columns, element_count(choices), choices[1] / rows_per_token,
                        parameters.may_quantize};
  op.scratch(experts.scratch_bytes());
  op.run(kernel_name(CompactProduct(1, weights.matrix(), parameters.may_quantize)), experts);
}

const OperatorRows kRows{
    {"CompactLinear", 1, 6, compact_linear, Internal},
    {"CompactRows", 1, 2, compact_rows, Internal},
    {"ExpertLinear", 1, 6, expert_linear, Internal},
};

}  // namespace
}  // namespace onnxrun
