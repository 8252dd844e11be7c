// MatMulInteger and QLinearMatMul, and the QuantizedMatMul that they and rewrites make.
#include "ops/fused/offers.h"
#include "ops/quantized/operands.h"
#include "ops/quantized/product.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;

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

struct Sizes {
  Sizes(const OpContext& op, bool transposed) {
    require(op.rank(X) > 0 && op.rank(W) > 0, "the operands may not be scalars");
    Shape right = op.shape(W);
    if (transposed) std::swap(right.end()[-1], right.end()[-2]);
    depth = op.shape(X).back();
    rows = op.rank(X) > 1 ? op.shape(X).end()[-2] : 1;
    columns = right.size() > 1 ? right.back() : 1;
    require(right.end()[right.size() > 1 ? -2 : -1] == depth, "{} cannot be multiplied by {}", op.shape(X),
            right);
    result = batch = broadcast(batch_of(op.shape(X)), batch_of(right));
    if (op.rank(X) > 1) result.push_back(rows);
    if (right.size() > 1) result.push_back(columns);
  }

  int64_t rows;
  int64_t depth;
  int64_t columns;
  Shape batch;
  Shape result;
};

kernels::BytePlan plan_products(const OpContext& op, const Sizes& sizes) {
  const int64_t depth = sizes.depth;
  const int64_t columns = sizes.columns;
  const int64_t matrices = element_count(batch_of(op.shape(W)));
  const int64_t matrix_bytes = kernels::packed_bytes_size(depth, columns);
  // With one matrix on the right, the whole batch is one tall product.
  const int64_t count = matrices == 1 ? 1 : element_count(sizes.batch);
  const int64_t rows = matrices == 1 ? element_count(sizes.batch) * sizes.rows : sizes.rows;
  const kernels::ByteProducts products(count, rows, depth, columns);

  const auto pack = [=](const kernels::ByteMatrix& first, bool constant, std::byte* memory) {
    const kernels::ByteScheme scheme =
        constant ? kernels::best_byte_scheme(first) : kernels::general_byte_scheme();
    kernels::ByteWeights weights{memory, std::vector<kernels::PackedBytes>(matrices)};
    parallel_for(matrices, [&](int64_t index, int) {
      kernels::ByteMatrix matrix = first;
      matrix.data += index * depth * columns;
      weights.matrices[index] = kernels::pack_bytes(matrix, scheme, memory + index * matrix_bytes);
    });
    return weights;
  };
  const auto run = [=, left = BatchMap(batch_of(op.shape(X)), sizes.batch),
                    right = BatchMap(batch_of(op.shape(W)), sizes.batch)](const kernels::ByteData& data) {
    products.for_each(data.scratch, [&](int64_t index, std::byte* scratch) {
      products.run({data.input + left(index) * rows * depth, data.quantization},
                   data.weights->matrices[right(index)], data.output.from(index * rows, 0), scratch);
    });
  };
  return {"int8_gemm", checked_mul(matrices, matrix_bytes), products.scratch_bytes(), pack, run};
}

void quantized_matmul(OpContext& op) {
  const auto& parameters = op.parameters<IntegerParameters>([] { return IntegerParameters(); });
  const Sizes sizes(op, parameters.transposed);
  const IntegerProduct product(op, parameters, sizes.result, sizes.depth, sizes.columns);
  // Floats are quantised by the range of them all.
  if (op.rank(W) == 2 && op.dtype(X) != DataType::Float32) {
    op.divisible_along(iota(op.rank(X) - 1), {X, Residual});
    if (!op.has_input(Residual)) op.any_layout(keeping_last_axis);
  }
  if (op.shapes_only()) return;
  product.run(op, plan_products(op, sizes),
              {.depth = sizes.depth, .columns = sizes.columns, .transposed = parameters.transposed});
}

// The zero points of an operand, whose shape must end in `line` if it has two axes or more.
void check_zero_points(const OpContext& op, size_t operand, const Shape& line) {
  check_byte_operand(op, operand);
  if (!op.has_input(operand + XZero) || op.count(operand + XZero) == 1) return;
  const Shape& shape = op.shape(operand + XZero);
  const Shape batch = batch_of(op.shape(operand));
  const bool fits = shape.size() == 1 ? shape[0] == element_count(line)
                                      : Shape(shape.end() - 2, shape.end()) == line &&
                                            broadcast(batch_of(shape), batch) == batch;
  require(fits, "zero points of the shape {} do not fit an operand of the shape {}", shape,
          op.shape(operand));
}

// The kernel takes one zero point on the left, and one list on the right. Others are multiplied apart:
// (x - a)(w - b) = x(w - b) - a * (the sums of the columns of w - b), and likewise for b.
void matmul_integer(OpContext& op) {
  const Sizes sizes(op, false);
  check_zero_points(op, X, {sizes.rows, 1});
  check_zero_points(op, W, {1, sizes.columns});
  const bool left_apart = op.has_input(XZero) && op.count(XZero) != 1;
  const bool right_apart = op.has_input(WZero) && op.count(WZero) != 1 && op.count(WZero) != sizes.columns;
  Expansion e(op);
  if (!left_apart && !right_apart)
    return e.finish({e("QuantizedMatMul", {e.input(X), e.input(W), e.input(XZero), e.input(WZero)})});

  const auto as_matrix = [&](size_t operand, int64_t axis) {
    return op.rank(operand) > 1 ? e.input(operand) : e("Unsqueeze", {e.input(operand), e.ints({axis})});
  };
  const ValueId x = as_matrix(X, 0);
  const ValueId w = as_matrix(W, 1);
  ValueId sums = kNoValue;
  ValueId excess = kNoValue;
  if (left_apart) {
    const ValueId ones = e("Expand", {e.scalar(1, DataType::UInt8), e.ints({1, sizes.depth})});
    const ValueId zeros = op.rank(XZero) == 1 ? e.reshape(e.input(XZero), {sizes.rows, 1}) : e.input(XZero);
    sums = e("MatMulInteger", {x, w, kNoValue, e.input(WZero)});
    excess =
        e("Mul", {e.cast(zeros, DataType::Int32), e("MatMulInteger", {ones, w, kNoValue, e.input(WZero)})});
  } else {
    const ValueId ones = e("Expand", {e.scalar(1, DataType::UInt8), e.ints({sizes.depth, 1})});
    sums = e("MatMulInteger", {x, w, e.input(XZero)});
    excess =
        e("Mul", {e.cast(e.input(WZero), DataType::Int32), e("MatMulInteger", {x, ones, e.input(XZero)})});
  }
  e.finish({e.reshape(e("Sub", {sums, excess}), sizes.result)});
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
    {"QuantizedMatMul", 1, IntegerParameters::kInputs, quantized_matmul, Internal},
};

}  // namespace
}  // namespace onnxrun
