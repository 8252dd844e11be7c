// AveragePool, MaxPool, LpPool and MaxUnpool, and the channels-last twins of the first two.
#include "kernels/pool/pool.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "core/log.h"
#include "ops/expansion.h"
#include "ops/window/pool.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

using kernels::Pool;

// States output 0, and how to divide it.
Pool read_pool(OpContext& op, Pool::Kind kind, bool channels_last) {
  const Window window(op);
  const Shape& shape = op.shape(0);
  Pool pool{kind, window.over(spatial_shape(shape, channels_last))};
  const int64_t channels = channels_last ? shape.back() : shape[1];
  op.output(op.dtype(0), image_shape(shape[0], channels, pool.geometry.windows_shape(), channels_last));
  pool.planes = channels_last ? shape[0] : shape[0] * channels;
  pool.pixel = channels_last ? channels : 1;
  if (channels_last) {
    require(op.dtype(0) == DataType::Float32 && kernels::FloatPool::supports(pool),
            "a channels-last pool takes float32 in up to 3 dimensions, but got {}", op.type(0));
    op.divisible(window.divider(pool.geometry));
  } else if (!op.wants_output(1)) {
    op.divisible_along({0, 1}, {0});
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

// The place in a tensor of shape `to` of the element at `index` in its corner of shape `from`.
int64_t move_index(int64_t index, const Shape& from, const Shape& to) {
  int64_t moved = 0;
  int64_t stride = 1;
  for (size_t axis = from.size(); axis-- > 0;) {
    moved += index % from[axis] * stride;
    index /= from[axis];
    stride *= to[axis];
  }
  return moved;
}

void max_unpool(OpContext& op) {
  const Shape& shape = op.shape(0);
  const kernels::WindowGeometry geometry = Window(op).transposed(spatial_shape(shape), {}, {});
  require(op.type(1) == TensorType{DataType::Int64, shape}, "the indices must be int64{}, but are {}", shape,
          op.type(1));
  Shape natural = image_shape(shape[0], shape[1], geometry.image_shape());
  const Shape padded = op.has_input(2) ? op.ints(2) : natural;
  require(padded.size() == natural.size(), "output_shape is {}, but must have {} values", padded,
          natural.size());
  // A MaxPool's indices are places in its own input, whose shape output_shape is there to restore.
  if (op.flag("after_max_pool") || !std::ranges::equal(padded, natural, std::greater_equal()))
    natural = padded;
  if (padded != natural) {
    log(Severity::Warning,
        format("{}: the indices are read as places in {} and the result is padded to {}, as ONNX does; "
               "ONNX Runtime reads them as places in the padded shape",
               describe(op.node()), natural, padded));
  }
  op.output(op.dtype(0), padded);
  op.run<Floats>(op.dtype(0), "unpool",
                 [=, count = op.count(0), places = element_count(natural)]<class T>(const Buffers& io) {
                   std::fill_n(io.out<T>(), element_count(padded), T{0});
                   const bool moves = padded != natural;
                   for (int64_t i = 0; i < count; ++i) {
                     const int64_t index = io.in<int64_t>(1)[i];
                     if (index < 0 || index >= places)
                       fail(Fault::Run, "the index {} lies outside {}", index, natural);
                     io.out<T>()[moves ? move_index(index, natural, padded) : index] = io.in<T>(0)[i];
                   }
                 });
}

const OperatorRows kRows{
    {"AveragePool", 1, 1, average_pool<false>, WidensHalves},
    {"MaxPool", 1, 1, max_pool<false>, WidensHalves},
    {"LpPool", 1, 1, lp_pool, WidensHalves},
    {"MaxUnpool", 9, 3, max_unpool, WidensHalves,
     "a larger output_shape pads the result at the end, as in ONNX's own tests, unless the indices come "
     "straight from a MaxPool"},
    {"ChannelsLastAveragePool", 1, 1, average_pool<true>, Internal},
    {"ChannelsLastMaxPool", 1, 1, max_pool<true>, Internal},
};

}  // namespace

void link_unpools(Graph& graph) {
  std::unordered_set<ValueId> indices;
  for (Node& node : graph.nodes) {
    if (node.op == "MaxPool" && node.outputs.size() > 1) indices.insert(node.outputs[1]);
    if (node.op == "MaxUnpool" && indices.contains(node.input(1)))
      node.attributes.set("after_max_pool", int64_t{1});
  }
}

}  // namespace onnxrun
