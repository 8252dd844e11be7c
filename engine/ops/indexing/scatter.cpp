// Operators that write where indices say. Updates go in order, so that the last of several to one place wins.
#include "kernels/copy/item_size.h"
#include "kernels/copy/strided_copy.h"
#include "ops/expansion.h"
#include "ops/indexing/addressing.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

enum class Reduction { None, Add, Multiply, Max, Min, Mean };

Reduction read_reduction(OpContext& op) {
  return static_cast<Reduction>(op.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

template <class T>
T reduce(Reduction reduction, T old, T update) {
  const bool is_nan = update != update;  // NOLINT(misc-redundant-expression)
  switch (reduction) {
    case Reduction::Add:
      return static_cast<T>(old + update);
    case Reduction::Multiply:
      if constexpr (std::is_same_v<T, bool>) {
        return old && update;
      } else {
        return static_cast<T>(old * update);
      }
    case Reduction::Max:
      return is_nan || update > old ? update : old;
    default:
      return is_nan || update < old ? update : old;
  }
}

// Applies consecutive slices of updates to those slices of the data.
using Update =
    std::function<void(const std::byte* updates, std::span<const int64_t> slices, std::byte* data)>;

Update updater(Reduction reduction, DataType dtype, int64_t width) {
  Update update = [bytes = width * size_of(dtype)](const std::byte* updates, std::span<const int64_t> slices,
                                                   std::byte* data) {
    kernels::with_item_size(bytes, [&](auto size) {
      for (size_t i = 0; i < slices.size(); ++i)
        std::memcpy(data + slices[i] * size, updates + i * size, size);
    });
  };
  if (reduction == Reduction::None) return update;
  Numbers::And<bool>::dispatch(dtype, [&]<class T>() {
    update = [=](const std::byte* updates, std::span<const int64_t> slices, std::byte* data) {
      const auto* next = reinterpret_cast<const T*>(updates);
      for (const int64_t slice : slices) {
        for (T& value : std::span(reinterpret_cast<T*>(data) + slice * width, width)) {
          value = reduce(reduction, value, *next++);
        }
      }
    };
  });
  return update;
}

void expand_through_float(OpContext& op) {
  Expansion e(op);
  const ValueId data = e.cast(e.input(0), DataType::Float32);
  const ValueId updates = e.cast(e.input(2), DataType::Float32);
  const Node& node = op.node();
  e.finish({e.cast(e(node.op, {data, e.input(1), updates}, node.attributes, node.opset), op.dtype(0))});
}

// The sum of each element and its updates, over how many they are. Integers round down.
void expand_mean(OpContext& op) {
  const DataType dtype = op.dtype(0);
  if (!is_float(dtype) && !is_integer(dtype)) refuse_type(dtype);
  const DataType wide = is_float(dtype)            ? DataType::Float64
                        : is_signed_integer(dtype) ? DataType::Int64
                                                   : DataType::UInt64;
  Attributes adding = op.node().attributes;
  adding.set("reduction", std::string("add"));
  Expansion e(op);
  const auto ones_like = [&](size_t input) {
    return e("Expand", {e.scalar(1, wide), e("Shape", {e.input(input)})});
  };
  const ValueId counts = e(op.node().op, {ones_like(0), e.input(1), ones_like(2)}, adding);
  ValueId sums = e(op.node().op, {e.cast(e.input(0), wide), e.input(1), e.cast(e.input(2), wide)}, adding);
  if (is_integer(dtype)) sums = e("Sub", {sums, e("Mod", {sums, counts})});
  e.finish({e.cast(e("Div", {sums, counts}), dtype)});
}

void run_scatter(OpContext& op, Addressing addressing, size_t updates, Reduction reduction) {
  const DataType dtype = op.dtype(0);
  require(op.dtype(updates) == dtype, "the updates are {}, but the data is {}", op.dtype(updates), dtype);
  if (reduction == Reduction::Mean) return expand_mean(op);
  // Not Trait::WidensHalves, which would convert all the data even where nothing is computed.
  if (is_half(dtype) && reduction != Reduction::None) return expand_through_float(op);

  op.output(op.type(0));
  op.in_place(0);
  if (op.count(updates) == 0) addressing.count = 0;
  const int64_t slice_bytes = addressing.width * size_of(dtype);
  op.run("scatter", [=, update = updater(reduction, dtype, addressing.width),
                     bytes = op.type(0).bytes()](const Buffers& io) {
    kernels::copy_bytes(io.in(0), io.out(), bytes);
    addressing.for_each_batch(io, {0, addressing.count}, [&](int64_t first, std::span<const int64_t> slices) {
      update(io.in(updates) + first * slice_bytes, slices, io.out());
    });
  });
}

void scatter_elements(OpContext& op) {
  require(op.shape(2) == op.shape(1), "the updates {} must have the shape of the indices {}", op.shape(2),
          op.shape(1));
  run_scatter(op, address_elements(op, op.axis(op.rank(0), 0)), 2, read_reduction(op));
}

void scatter_nd(OpContext& op) {
  Shape picked;
  Addressing addressing = address_by_coordinates(op, 0, picked);
  require(op.shape(2) == picked, "the updates are {}, but the indices pick {}", op.shape(2), picked);
  run_scatter(op, std::move(addressing), 2, read_reduction(op));
}

void tensor_scatter(OpContext& op) {
  const bool circular = op.choice("mode", {"linear", "circular"}) == 1;
  const Shape& cache = op.shape(0);
  const Shape& update = op.shape(1);
  const int64_t axis = op.axis(op.rank(0), -2);
  require(axis != 0, "the sequence axis may not be the batch axis");
  require(update.size() == cache.size() && without_axis(update, axis) == without_axis(cache, axis) &&
              update[axis] <= cache[axis],
          "the update {} does not fit into the cache {} along axis {}", update, cache, axis);
  std::optional<IndexInput> starts;
  if (op.has_input(2)) {
    require(op.shape(2) == Shape{cache[0]}, "write_indices is {}, but the batch has {} entries", op.type(2),
            cache[0]);
    starts.emplace(op, 2);
  }

  const int64_t capacity = cache[axis];
  const int64_t length = update[axis];
  const int64_t sequences_per_batch = element_count(cache, 1, axis);
  const auto locate = [=](const Buffers& io, int64_t pick, std::span<int64_t> slices) {
    for (int64_t& slice : slices) {
      const int64_t sequence = pick / length;
      int64_t start = starts ? (*starts)(io, sequence / sequences_per_batch) : 0;
      if (circular) {
        start = start % capacity + capacity;
      } else if (start < 0 || start > capacity - length) {
        fail(Fault::Run, "{} entries at the write index {} do not fit into a cache of {}", length, start,
             capacity);
      }
      slice = sequence * capacity + (start + pick++ % length) % capacity;
    }
  };
  run_scatter(op, {element_count(update, 0, axis + 1), element_count(update, axis + 1, op.rank(1)), locate},
              1, Reduction::None);
}

const OperatorRows kRows{
    {"Scatter", 9, 3, scatter_elements, Copies},
    {"ScatterElements", 11, 3, scatter_elements, Copies},
    {"ScatterND", 11, 3, scatter_nd, Copies},
    {"TensorScatter", 24, 3, tensor_scatter, Copies},
};

}  // namespace
}  // namespace onnxrun
