// The products with constant weights that rewrites make of MatMul and Gemm.
#include "ops/fused/offers.h"
#include "ops/matrix/packed_weights.h"
#include "ops/parameters.h"

namespace onnxrun {
namespace {

// Checks the weights at `input` and the bias after them, and returns the shape of their result.
Shape result_shape(OpContext& op, size_t input, bool transposed) {
  if (op.common_dtype() != DataType::Float32) refuse_type(op.dtype(0));
  Shape shape = op.shape(0);
  const Shape& weights = op.shape(input);
  require(!shape.empty() && weights.size() == 2 && weights[transposed ? 1 : 0] == shape.back(),
          "an input of {} does not fit weights of {}", shape, weights);
  shape.back() = weights[transposed ? 0 : 1];
  if (op.has_input(input + 1)) {
    require(op.count(input + 1) == shape.back(), "a bias of {} does not fit weights of {}",
            op.shape(input + 1), weights);
  }
  return shape;
}

void linear(OpContext& op) {
  constexpr size_t kBias = 2;
  constexpr size_t kResidual = 3;
  const auto [transposed, activation] = *op.node().as<LinearParameters>();
  const Shape shape = result_shape(op, 1, transposed);
  const int64_t rows = element_count(shape, 0, op.rank(0) - 1);
  const int64_t depth = op.shape(0).back();
  const int64_t columns = shape.back();
  if (op.has_input(kResidual)) {
    require(op.shape(kResidual) == shape, "the residual is {}, but the result is {}", op.shape(kResidual),
            shape);
    if (op.node().inputs[kResidual] != op.node().inputs[0]) op.in_place(kResidual);
  }
  op.output(DataType::Float32, shape);
  op.flops(2.0 * rows * depth * columns);
  op.divisible_along(iota(op.rank(0) - 1), {0, kResidual});
  if (!op.has_input(kResidual)) op.any_layout(keeping_last_axis);
  op.takes_epilogue(open_epilogue(op, *op.node().as<LinearParameters>(), kBias, kResidual));
  if (op.shapes_only()) return;

  const PackedWeights weights = pack_weights(op, 1, depth, columns, transposed);
  op.run(weights.kernel_name(), [=](const Buffers& io) {
    kernels::parallel_gemm(
        rows, io.in<float>(0), depth, weights.matrix,
        {io.out<float>(), columns, 1, io.in<float>(kBias), io.in<float>(kResidual), activation});
  });
}

void parallel_linear(OpContext& op) {
  const bool transposed = op.node().as<LinearParameters>()->transposed;
  Ints columns;
  double flops = 0;
  for (size_t input = 1; input < op.input_count(); input += 2) {
    const Shape shape = result_shape(op, input, transposed);
    op.output(DataType::Float32, shape);
    columns.push_back(shape.back());
    flops += 2.0 * op.count(0) * shape.back();
  }
  require(!columns.empty(), "there are no weights");
  op.flops(flops);
  if (op.shapes_only()) return;

  const int64_t rows = element_count(op.shape(0), 0, op.rank(0) - 1);
  const int64_t depth = op.shape(0).back();
  std::vector<PackedWeights> weights;
  for (size_t i = 0; i < columns.size(); ++i)
    weights.push_back(pack_weights(op, 1 + 2 * i, depth, columns[i], transposed));

  op.run(weights[0].kernel_name(), [=](const Buffers& io) {
    std::vector<kernels::PackedMatrix> matrices;
    std::vector<kernels::GemmOutput> outputs;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (io.out(i) == nullptr) continue;
      matrices.push_back(weights[i].matrix);
      outputs.push_back({.data = io.out<float>(i), .stride = columns[i], .bias = io.in<float>(2 + 2 * i)});
    }
    if (!matrices.empty()) kernels::parallel_gemm(rows, io.in<float>(0), depth, matrices, outputs);
  });
}

const OperatorRows kRows{
    {"Linear", 1, 4, linear, Internal},
    {"ParallelLinear", 1, kVariadic, parallel_linear, Internal},
};

}  // namespace
}  // namespace onnxrun
