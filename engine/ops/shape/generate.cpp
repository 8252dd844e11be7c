// Operators that make a tensor from a few numbers.
#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/limits.h"
#include "kernels/copy/strided_copy.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

// The loader turns a model's Constant nodes, in all their forms, into constants.
void constant(OpContext& op) { op.result(op.attribute<Tensor>("value")); }

void constant_of_shape(OpContext& op) {
  const Tensor value = op.attribute("value", Tensor::scalar(0.0F));
  require(value.count() == 1, "the attribute \"value\" must hold one element, but is {}", value.type());
  const Shape shape = op.ints(0);
  op.output(value.dtype(), shape);
  op.run("fill", [value, count = element_count(shape)](const Buffers& io) {
    kernels::fill(value.data(), value.bytes(), io.out(), count);
  });
}

int64_t step_count(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  // Unsigned, since the distance may not fit in an int64_t.
  const auto distance = static_cast<uint64_t>(delta > 0 ? limit - start : start - limit);
  const uint64_t count = (distance - 1) / static_cast<uint64_t>(delta > 0 ? delta : -delta) + 1;
  require(count <= limits::kElements, "the range from {} to {} in steps of {} is too long", start, limit,
          delta);
  return static_cast<int64_t>(count);
}

template <std::floating_point T>
int64_t step_count(T start, T limit, T delta) {
  const double count = std::ceil(static_cast<double>(limit - start) / delta);
  require(count <= limits::kElements, "the range from {} to {} in steps of {} is too long", start, limit,
          delta);
  return static_cast<int64_t>(std::max(count, 0.0));
}

void range(OpContext& op) {
  op.ignore("stash_type");  // nothing is accumulated
  Types<int16_t, int32_t, int64_t, float, double>::dispatch(op.common_dtype(), [&]<class T>() {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    const auto scalar = [&](size_t index) {
      require(op.count(index) == 1, "input {} must be a single value, but is {}", index, op.type(index));
      return *op.value(index).data<T>();
    };
    const T start = scalar(0);
    const T limit = scalar(1);
    const T delta = scalar(2);
    require(delta != 0, "delta may not be 0");
    const int64_t count = step_count(start, limit, delta);
    op.output(kDataTypeOf<T>, {count});
    op.run("range", [=](const Buffers& io) {
      T* out = io.out<T>();
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
    });
  });
}

void eye_like(OpContext& op) {
  const DataType dtype = data_type_from_onnx(op.attribute("dtype", static_cast<int64_t>(op.dtype(0))));
  require(op.rank(0) == 2, "the input must have 2 dimensions, but has the shape {}", op.shape(0));
  const int64_t rows = op.shape(0)[0];
  const int64_t columns = op.shape(0)[1];
  const int64_t k = std::clamp(op.attribute<int64_t>("k", 0), -rows, columns);
  op.output(dtype, op.shape(0));
  op.run("eye", [=, one = convert(Tensor::scalar(int64_t{1}), dtype)](const Buffers& io) {
    const int64_t size = one.bytes();
    std::memset(io.out(), 0, rows * columns * size);
    for (int64_t row = std::max<int64_t>(-k, 0); row < std::min(rows, columns - k); ++row) {
      std::memcpy(io.out() + (row * columns + row + k) * size, one.data(), size);
    }
  });
}

const OperatorRows kRows{
    {"Constant", 1, 0, constant},
    {"ConstantOfShape", 9, 1, constant_of_shape},
    {"EyeLike", 9, 1, eye_like},
    {"Range", 11, 3, range, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
