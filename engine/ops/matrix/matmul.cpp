// MatMul and Gemm as models write them.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "kernels/copy/strided_copy.h"
#include "ops/expansion.h"
#include "ops/matrix/packed_weights.h"
#include "ops/parameters.h"

namespace onnxrun {
namespace {

using Multipliable = Floats::And<int32_t, int64_t, uint32_t, uint64_t>;

// A stack of products, in which either operand may be broadcast. Strides count matrices.
struct Product {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  bool b_transposed = false;
  Shape stack;
  Ints a_strides;
  Ints b_strides;

  int64_t count() const { return element_count(stack); }
  double flops() const { return 2.0 * count() * rows * depth * columns; }

  int64_t a_offset(int64_t index) const { return matrix_at(index, a_strides) * rows * depth; }
  int64_t b_offset(int64_t index) const { return matrix_at(index, b_strides) * depth * columns; }

  int64_t matrix_at(int64_t index, const Ints& strides) const {
    int64_t matrix = 0;
    for (size_t axis = stack.size(); axis-- > 0; index /= stack[axis])
      matrix += index % stack[axis] * strides[axis];
    return matrix;
  }
};

// Other types go a strip of B at a time, which is first copied to lie together, whichever way B is stored.
constexpr int64_t kStripWidth = 8;
constexpr int64_t kStripDepth = 256;

template <class T>
using StripRow = std::array<T, kStripWidth>;

// Adds a row of A times the strip to the `width` sums at `c`.
template <class T>
void add_product(const T* a, std::span<const StripRow<T>> strip, T* c, int64_t width) {
  // Left to itself, the compiler fills its vectors along k, and spends its time shuffling them.
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(T);
  Vector sums[kStripWidth / kLanes] = {};
  for (size_t k = 0; k < strip.size(); ++k) {
#pragma GCC unroll 4
    for (int64_t n = 0; n < kStripWidth; n += kLanes) {
      Vector terms;
      std::memcpy(&terms, &strip[k][n], sizeof terms);
      sums[n / kLanes] += a[k] * terms;
    }
  }
  for (int64_t n = 0; n < width; ++n) c[n] += sums[n / kLanes][n % kLanes];
}

template <class T>
void multiply_plainly(const Product& p, const T* a, const T* b, T* c) {
  const int64_t term_step = p.b_transposed ? 1 : p.columns;
  const int64_t column_step = p.b_transposed ? p.depth : 1;
  const int64_t strips = ceil_div(p.columns, kStripWidth);
  std::fill_n(c, p.count() * p.rows * p.columns, T{0});
  parallel_ranges(p.count() * strips, p.rows * p.depth + 1, [&](int64_t begin, int64_t end) {
    std::array<StripRow<T>, kStripDepth> strip{};
    for (int64_t task = begin; task < end; ++task) {
      const int64_t index = task / strips;
      const int64_t column = task % strips * kStripWidth;
      const int64_t width = std::min(kStripWidth, p.columns - column);
      for (int64_t first = 0; first < p.depth; first += kStripDepth) {
        const int64_t terms = std::min(kStripDepth, p.depth - first);
        const T* left = a + p.a_offset(index) + first;
        const T* right = b + p.b_offset(index) + first * term_step + column * column_step;
        for (int64_t k = 0; k < terms; ++k) {
          for (int64_t n = 0; n < width; ++n) strip[k][n] = right[k * term_step + n * column_step];
        }
        for (int64_t row = 0; row < p.rows; ++row) {
          add_product<T>(left + row * p.depth, std::span(strip).first(terms),
                         c + (index * p.rows + row) * p.columns + column, width);
        }
        check_deadline();
      }
    }
  });
}

// Float32 products on the GEMM kernel. B is input 1, which is packed once if it is one constant matrix.
class FloatProduct {
 public:
  FloatProduct(OpContext& op, Product product) : product_(std::move(product)) {
    const int64_t count = product_.count();
    if (count == 1 && op.is_constant(1)) {
      weights_ = pack_weights(op, 1, product_.depth, product_.columns, product_.b_transposed);
      return;
    }
    packed_floats_ = kernels::gemm_scratch_floats(product_.rows, product_.depth, product_.columns);
    workers_ = count % thread_count() == 0 || count >= 4 * thread_count() ? thread_count() : 0;
  }

  const char* kernel_name() const { return weights_.kernel_name(); }
  size_t scratch_bytes() const { return checked_mul(packed_floats_, std::max(workers_, 1) * sizeof(float)); }

  void operator()(const float* a, const float* b, const kernels::GemmOutput& c, std::byte* scratch) const {
    if (weights_.memory) return kernels::parallel_gemm(product_.rows, a, product_.depth, weights_.matrix, c);
    if (workers_ > 1) {
      parallel_for(product_.count(),
                   [&](int64_t index, int worker) { multiply(index, a, b, c, scratch, worker); });
    } else {
      for (int64_t index = 0; index < product_.count(); ++index) multiply(index, a, b, c, scratch, 0);
    }
  }

 private:
  void multiply(int64_t index, const float* a, const float* b, kernels::GemmOutput c, std::byte* scratch,
                int worker) const {
    const Product& p = product_;
    const kernels::MatrixView right{b + p.b_offset(index), p.depth, p.columns,
                                    p.b_transposed ? p.depth : p.columns, p.b_transposed};
    c.data += index * p.rows * p.columns;
    kernels::parallel_gemm(p.rows, a + p.a_offset(index), p.depth, right, c,
                           reinterpret_cast<float*>(scratch) + worker * packed_floats_);
  }

  Product product_;
  PackedWeights weights_;
  int64_t packed_floats_ = 0;
  int workers_ = 0;  // that take whole products; with none, all threads share each product
};

void matmul(OpContext& op) {
  const DataType dtype = op.common_dtype();
  if (!Multipliable::has(dtype)) refuse_type(dtype);
  Shape a = op.shape(0);
  Shape b = op.shape(1);
  require(!a.empty() && !b.empty(), "scalars cannot be multiplied as matrices; the shapes are {} and {}", a,
          b);
  if (op.rank(0) == 1) a.insert(a.begin(), 1);
  if (op.rank(1) == 1) b.push_back(1);
  Product product{.rows = a[a.size() - 2], .depth = a.back(), .columns = b.back()};
  require(b[b.size() - 2] == product.depth, "{} cannot be multiplied by {}: {} columns meet {} rows",
          op.shape(0), op.shape(1), product.depth, b[b.size() - 2]);
  a.resize(a.size() - 2);
  b.resize(b.size() - 2);

  Shape shape = broadcast(a, b);
  if (element_count(b) == 1) {
    product.rows *= element_count(a);
  } else {
    product.stack = shape;
    product.a_strides = broadcast_strides(a, shape);
    product.b_strides = broadcast_strides(b, shape);
  }
  if (op.rank(0) > 1) shape.push_back(op.shape(0)[op.rank(0) - 2]);
  if (op.rank(1) > 1) shape.push_back(product.columns);
  op.output(dtype, shape);
  op.flops(product.flops());
  if (op.shapes_only()) return;

  if (dtype != DataType::Float32) {
    return op.run<Multipliable>(dtype, "plain_matmul", [product]<class T>(const Buffers& io) {
      multiply_plainly(product, io.in<T>(0), io.in<T>(1), io.out<T>());
    });
  }
  const FloatProduct multiply(op, product);
  op.scratch(multiply.scratch_bytes());
  op.run(multiply.kernel_name(), [multiply, columns = product.columns](const Buffers& io) {
    multiply(io.in<float>(0), io.in<float>(1), {io.out<float>(), columns}, io.scratch);
  });
}

// Gemm's alpha and beta, and how its C is broadcast.
struct Blend {
  float alpha;
  float beta;
  Ints c_strides;  // empty if C plays no part

  // Whole factors keep integers exact. With others the sum is taken as a double, and truncated.
  template <class T>
  T operator()(T product, T c) const {
    if constexpr (std::is_integral_v<T>) {
      const auto is_whole = [](float factor) {
        return factor == std::trunc(factor) && std::abs(factor) < 0x1p62F;
      };
      const auto whole = [](double value) { return static_cast<T>(static_cast<int64_t>(value)); };
      if (is_whole(alpha) && is_whole(beta)) return whole(alpha) * product + whole(beta) * c;
      const double sum = alpha * static_cast<double>(product) + beta * static_cast<double>(c);
      return std::abs(sum) < 0x1p63 ? whole(sum) : T{0};
    } else {
      return alpha * product + beta * c;
    }
  }

  template <class T>
  void apply(const Product& product, const T* c, T* y) const {
    if (alpha == 1 && c_strides.empty()) return;
    parallel_ranges(product.rows, product.columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        T* line = y + row * product.columns;
        for (int64_t n = 0; n < product.columns; ++n) {
          line[n] = (*this)(line[n], c_strides.empty() ? T{0} : c[row * c_strides[0] + n * c_strides[1]]);
        }
      }
    });
  }
};

// From opset 29, A may be a vector or a stack of matrices. Its leading axes become the rows of one.
void expand_stacked_gemm(OpContext& op, bool a_transposed, int64_t columns) {
  Expansion e(op);
  Ints order = iota(op.rank(0));
  if (a_transposed && order.size() > 1) std::swap(order[order.size() - 2], order.back());
  Shape shape = permute(op.shape(0), order);
  const int64_t rows = element_count(shape, 0, op.rank(0) - 1);
  const ValueId a = e.reshape(e.transpose(e.input(0), order), {rows, shape.back()});
  shape.back() = columns;
  ValueId c = e.input(2);
  if (op.has_input(2) && op.rank(2) > 1) c = e.reshape(e("Expand", {c, e.ints(shape)}), {rows, columns});
  Attributes attributes = op.node().attributes;
  attributes.erase("transA");
  e.finish({e.reshape(e("Gemm", {a, e.input(1), c}, attributes), shape)});
}

void gemm(OpContext& op) {
  const auto parse = [&] {
    return GemmParameters{op.flag("transA"), op.flag("transB"), op.attribute("alpha", 1.0F),
                          op.attribute("beta", 1.0F)};
  };
  const auto [a_transposed, b_transposed, alpha, beta] = op.parameters<GemmParameters>(parse);
  Blend blend{alpha, beta};
  op.ignore("broadcast");
  const DataType dtype = op.common_dtype();
  if (!Multipliable::has(dtype)) refuse_type(dtype);
  const Shape& a = op.shape(0);
  const Shape& b = op.shape(1);
  if (op.opset() >= 29 && !a.empty() && a.size() != 2 && b.size() == 2)
    return expand_stacked_gemm(op, a_transposed, b[b_transposed ? 0 : 1]);
  require(a.size() == 2 && b.size() == 2, "A and B must be matrices, but are {} and {}", a, b);
  const Product product{a[a_transposed ? 1 : 0], a[a_transposed ? 0 : 1], b[b_transposed ? 0 : 1],
                        b_transposed};
  require(b[b_transposed ? 1 : 0] == product.depth,
          "{} cannot be multiplied by {} with transA={:d} and transB={:d}", a, b, a_transposed, b_transposed);
  const Shape shape{product.rows, product.columns};
  if (op.has_input(2)) {
    require(broadcast(op.shape(2), shape) == shape, "C is {}, which does not broadcast to the result, {}",
            op.shape(2), shape);
  }
  if (op.has_input(2) && blend.beta != 0) {
    blend.c_strides = broadcast_strides(op.shape(2), shape);
  } else {
    blend.beta = 0;
  }
  op.output(dtype, shape);
  op.flops(product.flops());
  if (op.shapes_only()) return;

  // A transposed A is turned round into the start of the scratch.
  const size_t a_bytes = a_transposed ? round_up(op.type(0).bytes(), kAlignment) : 0;
  const auto rows_of_a =
      [a_bytes, turn = kernels::StridedCopy::transpose(a, {1, 0}, size_of(dtype))](const Buffers& io) {
        if (a_bytes == 0) return io.in(0);
        turn(io.in(0), io.scratch);
        return static_cast<const std::byte*>(io.scratch);
      };
  if (dtype != DataType::Float32) {
    op.scratch(a_bytes);
    return op.run<Multipliable>(dtype, "plain_matmul", [=]<class T>(const Buffers& io) {
      multiply_plainly(product, reinterpret_cast<const T*>(rows_of_a(io)), io.in<T>(1), io.out<T>());
      blend.apply(product, io.in<T>(2), io.out<T>());
    });
  }
  const FloatProduct multiply(op, product);
  op.scratch(a_bytes + multiply.scratch_bytes());
  op.run(multiply.kernel_name(), [=](const Buffers& io) {
    multiply(reinterpret_cast<const float*>(rows_of_a(io)), io.in<float>(1),
             {io.out<float>(), product.columns}, io.scratch + a_bytes);
    blend.apply(product, io.in<float>(2), io.out<float>());
  });
}

const OperatorRows kRows{
    {"MatMul", 1, 2, matmul, WidensHalves},
    {"Gemm", 1, 3, gemm, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
