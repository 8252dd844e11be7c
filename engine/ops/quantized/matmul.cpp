// MatMulInteger and QLinearMatMul.
#include "core/system/threads.h"
#include "ops/quantized/operands.h"

namespace onnxrun {
namespace {

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.end() - std::min<int64_t>(std::ssize(shape), 2)};
}

// Finds, for each matrix of a batch, the one that it takes from a batch that is broadcast to it.
class BatchMap {
 public:
  BatchMap(const Shape& source, Shape batch)
      : strides_(broadcast_strides(source, batch)), batch_(std::move(batch)) {}

  int64_t operator()(int64_t index) const {
    int64_t source = 0;
    for (size_t axis = batch_.size(); axis-- > 0; index /= batch_[axis])
      source += index % batch_[axis] * strides_[axis];
    return source;
  }

 private:
  Ints strides_;
  Shape batch_;
};

// The batch of an operand's zero points, whose shape must end in `line` if it has two axes or more.
Shape zero_point_batch(const OpContext& op, size_t operand, const Shape& line) {
  if (!op.has_input(operand + 2) || op.count(operand + 2) == 1) return {};
  const Shape& shape = op.shape(operand + 2);
  const Shape batch = batch_of(op.shape(operand));
  const bool fits = shape.size() == 1 ? shape[0] == element_count(line)
                                      : Shape(shape.end() - 2, shape.end()) == line &&
                                            broadcast(batch_of(shape), batch) == batch;
  require(fits, "zero points of the shape {} do not fit an operand of the shape {}", shape,
          op.shape(operand));
  return batch_of(shape);
}

void matmul_integer(OpContext& op) {
  const ByteOperand a(op, 0);
  const ByteOperand b(op, 1);
  require(op.rank(0) > 0 && op.rank(1) > 0, "the operands may not be scalars");
  const kernels::WidenedLayout layout{op.shape(0).back()};
  const int64_t rows = op.rank(0) > 1 ? op.shape(0).end()[-2] : 1;
  const int64_t columns = op.rank(1) > 1 ? op.shape(1).back() : 1;
  require(op.shape(1).end()[op.rank(1) > 1 ? -2 : -1] == layout.depth, "{} cannot be multiplied by {}",
          op.shape(0), op.shape(1));
  const Shape a_batch = batch_of(op.shape(0));
  const Shape b_batch = batch_of(op.shape(1));
  const Shape batch = broadcast(a_batch, b_batch);
  const BatchMap a_zero_points(zero_point_batch(op, 0, {rows, 1}), a_batch);
  const BatchMap b_zero_points(zero_point_batch(op, 1, {1, columns}), b_batch);
  Shape shape = batch;
  if (op.rank(0) > 1) shape.push_back(rows);
  if (op.rank(1) > 1) shape.push_back(columns);
  op.output(DataType::Int32, shape);
  if (op.shapes_only()) return;

  const int64_t a_count = element_count(a_batch);
  const int64_t b_count = element_count(b_batch);
  const int64_t a_size = layout.left_size(rows);
  const int64_t b_size = layout.right_size(columns);
  int64_t scratch = 0;
  const auto left =
      a.widened(op, checked_mul(a_count, a_size), scratch, [=](auto& operand, auto& io, int16_t* to) {
        for (int64_t i = 0; i < a_count; ++i) {
          widen_left(operand.matrix(io, i * rows * layout.depth, a_zero_points(i) * rows), rows, layout,
                     to + i * a_size);
        }
      });
  const auto right =
      b.widened(op, checked_mul(b_count, b_size), scratch, [=](auto& operand, auto& io, int16_t* to) {
        for (int64_t i = 0; i < b_count; ++i) {
          widen_right(operand.matrix(io, i * layout.depth * columns, b_zero_points(i) * columns), layout,
                      columns, to + i * b_size);
        }
      });
  op.scratch(scratch);
  op.flops(2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(layout.depth));

  // With one matrix on the right, the whole batch is one tall product.
  const int64_t products = b_count == 1 ? 1 : element_count(batch);
  const int64_t height = b_count == 1 ? a_count * rows : rows;
  const BatchMap a_matrix(a_batch, batch);
  const BatchMap b_matrix(b_batch, batch);
  op.run("integer gemm", [=](const Buffers& io) {
    const int16_t* a_values = left(io);
    const int16_t* b_values = right(io);
    for_each_product(products, [&](int64_t i, int) {
      kernels::integer_gemm({layout, height, columns, a_values + a_matrix(i) * a_size,
                             b_values + b_matrix(i) * b_size, io.out<int32_t>() + i * height * columns,
                             columns});
    });
  });
}

void qlinear_matmul(OpContext& op) {
  enum Input { A, AScale, AZero, B, BScale, BZero, YScale, YZero };
  require(op.count(YScale) == 1 && op.count(YZero) == 1, "the output must have one scale and one zero point");
  Expansion e(op);
  // Lines a scale or zero point up with its operand: a list has one for each row of A, or each column of B.
  const auto as_float = [&](size_t index) {
    const ValueId value = e.cast(e.input(index), DataType::Float32);
    if (op.count(index) == 1) return e.reshape(value, {});
    require(op.rank(A) > 1 && op.rank(B) > 1, "a product with a vector must be quantized per tensor");
    return index < B && op.rank(index) == 1 ? e.reshape(value, {op.count(index), 1}) : value;
  };
  const auto centred = [&](size_t index) {
    return e("Sub", {e.cast(e.input(index), DataType::Float32), as_float(index + AZero)});
  };
  const ValueId sums = is_integer(op.dtype(A)) && is_integer(op.dtype(B))
                           ? e("MatMulInteger", {e.input(A), e.input(B), e.input(AZero), e.input(BZero)})
                           : e("MatMul", {centred(A), centred(B)});
  e.finish({requantize(e, sums, e("Mul", {as_float(AScale), as_float(BScale)}), as_float(YScale),
                       e.input(YZero))});
}

const OperatorRows kRows{
    {"MatMulInteger", 10, 4, matmul_integer},
    {"QLinearMatMul", 10, 8, qlinear_matmul},
};

}  // namespace
}  // namespace onnxrun
