// AveragePool, MaxPool, LpPool and MaxUnpool, and the channels-last twins of the first two.
#include "kernels/pool/pool.h"

#include <algorithm>

#include "ops/expansion.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

using kernels::Pool;

// States output 0, and how to divide it.
Pool read_pool(OpContext& op, Pool::Kind kind, bool channels_last) {
  const Window& window = pool_window(op);
  const Shape& shape = op.shape(0);
  Pool pool{kind, window.over(spatial_shape(shape, channels_last))};
  const int64_t channels = channels_last ? shape.back() : shape[1];
  op.output(op.dtype(0), image_shape(shape[0], channels, pool.geometry.windows_shape(), channels_last));
  pool.planes = channels_last ? shape[0] : shape[0] * channels;
  pool.pixel = channels_last ? channels : 1;
  if (channels_last) {
    require(op.dtype(0) == DataType::Float32 && kernels::FloatPool::supports(pool),
            "a channels-last pool takes float32 in up to 3 dimensions, but got {}", op.type(0));
    op.divisible(window.divider(pool.geometry, Parameters::of<Window>));
  } else if (!op.wants_output(1)) {
    op.divisible_along({0, 1}, {0});
    if (kind != Pool::Kind::Norm && op.dtype(0) == DataType::Float32 && shape.size() <= 5) {
      op.any_layout([twin = "ChannelsLast" + op.node().op](const Ints&) { return Relaid{.op = twin}; },
                    LayoutRule::Wish::IfChannelsLast);
    }
  }
  return pool;
}

template <class List>
void run_pool(OpContext& op, const Pool& pool, bool column_major = false) {
  if (op.dtype(0) != DataType::Float32 || op.wants_output(1) || !kernels::FloatPool::supports(pool)) {
    return op.run<List>(op.dtype(0), "pool:plain", [=]<class T>(const Buffers& io) {
      kernels::pool_plainly(pool, io.in<T>(0), io.out<T>(), io.out<int64_t>(1), column_major);
    });
  }
  if (op.shapes_only()) return;
  const kernels::FloatPool kernel(pool);
  op.scratch(kernel.scratch_bytes());
  op.run("pool", [=](const Buffers& io) { kernel.run(io.in<float>(0), io.out<float>(), io.scratch); });
}

template <bool kChannelsLast>
void average_pool(OpContext& op) {
  const Pool::Kind kind = op.flag("count_include_pad") ? Pool::Kind::AverageWithPadding : Pool::Kind::Average;
  run_pool<Floats>(op, read_pool(op, kind, kChannelsLast));
}

// Float32 holds any byte, and has the fast kernels.
void pool_bytes_as_floats(OpContext& op) {
  Expansion e(op);
  const ValueId pooled = e(op.node().op, {e.cast(e.input(0), DataType::Float32)}, op.node().attributes);
  const ValueId bytes =
      e("QuantizeLinear", {pooled, e.scalar(1, DataType::Float32), e.scalar(0, op.dtype(0))});
  e.finish({bytes, kNoValue});
}

template <bool kChannelsLast>
void max_pool(OpContext& op) {
  const bool column_major = op.flag("storage_order");
  const Pool pool = read_pool(op, Pool::Kind::Max, kChannelsLast);
  if (Types<int8_t, uint8_t>::has(op.dtype(0)) && !op.wants_output(1)) return pool_bytes_as_floats(op);
  if (!kChannelsLast) {
    op.output(DataType::Int64, image_shape(op.shape(0)[0], op.shape(0)[1], pool.geometry.windows_shape()));
  }
  run_pool<Floats::And<int8_t, uint8_t>>(op, pool, column_major);
}

void lp_pool(OpContext& op) {
  Pool pool = read_pool(op, Pool::Kind::Norm, false);
  pool.power = op.opset() < 2 ? op.attribute("p", 2.0F) : static_cast<double>(op.attribute<int64_t>("p", 2));
  require(pool.power > 0, "p is {}, but must be positive", pool.power);
  run_pool<Floats>(op, pool);
}

void max_unpool(OpContext& op) {
  const Shape& shape = op.shape(0);
  const kernels::WindowGeometry geometry = Window(op).transposed(spatial_shape(shape), {}, {});
  require(op.type(1) == TensorType{DataType::Int64, shape}, "the indices must be int64{}, but are {}", shape,
          op.type(1));
  const Shape result = op.has_input(2) ? op.ints(2) : image_shape(shape[0], shape[1], geometry.image_shape());
  require(result.size() == shape.size(), "output_shape is {}, but must have {} values", result, shape.size());
  op.output(op.dtype(0), result);
  op.run<Floats>(op.dtype(0), "unpool",
                 [=, count = op.count(0), places = element_count(result)]<class T>(const Buffers& io) {
                   std::fill_n(io.out<T>(), places, T{0});
                   for (int64_t i = 0; i < count; ++i) {
                     const int64_t index = io.in<int64_t>(1)[i];
                     if (index < 0 || index >= places)
                       fail(Fault::Run, "the index {} lies outside {}", index, result);
                     io.out<T>()[index] = io.in<T>(0)[i];
                   }
                 });
}

const OperatorRows kRows{
    {"AveragePool", 1, 1, average_pool<false>, WidensHalves},
    {"MaxPool", 1, 1, max_pool<false>, WidensHalves},
    {"LpPool", 1, 1, lp_pool, WidensHalves},
    {"MaxUnpool", 9, 3, max_unpool, WidensHalves},
    {"ChannelsLastAveragePool", 1, 1, average_pool<true>, Internal},
    {"ChannelsLastMaxPool", 1, 1, max_pool<true>, Internal},
};

}  // namespace
}  // namespace onnxrun
