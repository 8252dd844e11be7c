// The steps that keep a quantised graph in 8 bits between its products. Only rewrites make them.
#include <algorithm>

#include "core/system/threads.h"
#include "kernels/pool/int8.h"
#include "ops/quantized/parameters.h"

namespace onnxrun {
namespace {

void table(OpContext& op) {
  const TableParameters& parameters = *op.node().as<TableParameters>();
  op.output(parameters.dtype, op.shape(0));
  op.in_place(0);
  op.divisible_along(iota(op.rank(0)), {0});
  op.run("int8_table", [table = parameters.table, count = op.count(0)](const Buffers& io) {
    parallel_ranges(count, 1, [&](int64_t begin, int64_t end) {
      table.apply(io.in<uint8_t>(0) + begin, end - begin, io.out<uint8_t>() + begin);
    });
  });
}

// Input 0 has the shape of the output, and input 1 is broadcast to it. The last axes along which it is not
// are a row, and the same row of it serves along the axes before those.
void arithmetic(OpContext& op) {
  const kernels::ByteArithmetic how = *op.node().as<kernels::ByteArithmetic>();
  const Shape& shape = op.shape(0);
  const Ints strides = broadcast_strides(op.shape(1), shape);
  op.output(dtype_of(how.result), shape);
  op.in_place(0);
  op.divisible_along(iota(op.rank(0)), {0, 1});
  if (op.shapes_only()) return;

  int64_t axis = op.rank(0);
  int64_t width = 1;
  int64_t repeats = 1;
  while (axis > 0 && (shape[axis - 1] == 1 || strides[axis - 1] != 0)) width *= shape[--axis];
  while (axis > 0 && (shape[axis - 1] == 1 || strides[axis - 1] == 0)) repeats *= shape[--axis];
  const auto row_of = [=](int64_t index) {
    int64_t offset = 0;
    for (int64_t outer = axis; outer-- > 0; index /= shape[outer])
      offset += index % shape[outer] * strides[outer];
    return offset;
  };
  const char* name = how.kind == kernels::ByteArithmetic::Kind::Add ? "int8_add" : "int8_mul";
  op.run(name, [=, count = op.count(0)](const Buffers& io) {
    const int64_t unit = width == count ? 1 : width;
    parallel_ranges(count / unit, 2 * unit, [&](int64_t begin, int64_t end) {
      const auto* a = io.in<uint8_t>(0);
      const auto* b = io.in<uint8_t>(1);
      auto* y = io.out<uint8_t>();
      if (width == count) return how.apply(a + begin, b + begin, 1, end - begin, y + begin);
      for (int64_t rows = 0; begin < end; begin += rows) {
        rows = std::min(end - begin, repeats - begin % repeats);
        how.apply(a + begin * width, b + row_of(begin / repeats), rows, width, y + begin * width);
      }
    });
  });
}

void pool(OpContext& op) {
  const BytePoolParameters& parameters = *op.node().as<BytePoolParameters>();
  const Shape& shape = op.shape(0);
  const Shape image = spatial_shape(shape, true);
  kernels::Pool pool{.kind = parameters.kind, .planes = shape[0], .pixel = shape.back()};
  Shape windows(image.size(), 1);
  if (parameters.window) {
    pool.geometry = parameters.window->over(image);
    windows = pool.geometry.windows_shape();
  } else {
    pool.geometry.axes = {{.image = element_count(image), .kernel = element_count(image)}};
  }
  const Shape result = image_shape(pool.planes, pool.pixel, windows, true);
  op.output(dtype_of(parameters.to), result);
  double additions = static_cast<double>(element_count(result));
  for (const kernels::WindowAxis& axis : pool.geometry.axes)
    additions *= static_cast<double>(std::min(axis.kernel, axis.image));
  op.flops(additions);
  if (parameters.window) {
    const auto with_window = [parameters](Window window) {
      BytePoolParameters band = parameters;
      band.window = std::move(window);
      return Parameters::of(std::move(band));
    };
    op.divisible(parameters.window->divider(pool.geometry, with_window));
  }
  pool.geometry = pool.geometry.with_rank(3);
  op.run("int8_pool", [pool, from = parameters.from, to = parameters.to](const Buffers& io) {
    kernels::pool_bytes(pool, io.in<uint8_t>(0), from, io.out<uint8_t>(), to);
  });
}

const OperatorRows kRows{
    {"QuantizedTable", 1, 1, table, Internal},
    {"QuantizedArithmetic", 1, 2, arithmetic, Internal},
    {"QuantizedPool", 1, 1, pool, Internal},
};

}  // namespace
}  // namespace onnxrun
