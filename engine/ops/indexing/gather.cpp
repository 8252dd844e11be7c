// Operators that read where indices say.
#include "ops/indexing/addressing.h"

namespace onnxrun {
namespace {

// Which slice a Gather picks, if that is a single one and is known already.
std::optional<int64_t> only_slice(const OpContext& op, int64_t axis) {
  if (!op.is_constant(1) || op.count(1) != 1 || element_count(op.shape(0), 0, axis) != 1) return std::nullopt;
  const int64_t length = op.shape(0)[axis];
  const int64_t index = op.int_scalar(1);
  if (index < -length || index >= length) return std::nullopt;
  return index < 0 ? index + length : index;
}

void gather(OpContext& op) {
  const Shape& data = op.shape(0);
  const int64_t axis = op.axis(op.rank(0), 0);
  const IndexInput indices(op, 1);
  Shape shape(data.begin(), data.begin() + axis);
  shape.insert(shape.end(), op.shape(1).begin(), op.shape(1).end());
  shape.insert(shape.end(), data.begin() + axis + 1, data.end());
  const int64_t width = element_count(data, axis + 1, op.rank(0));

  op.divisible([axis, index_rank = op.rank(1)](int64_t along, Range rows) {
    if (along < axis) return Band{{{0, along, rows}}};
    if (along < axis + index_rank) return Band{{{1, along - axis, rows}}};
    return Band{{{0, along - index_rank + 1, rows}}};
  });
  if (const auto slice = only_slice(op, axis)) return op.view(shape, *slice * width * size_of(op.dtype(0)));

  op.output(op.dtype(0), shape);
  const int64_t count = op.count(1);
  const auto locate = [=, length = data[axis]](const Buffers& io, int64_t first, std::span<int64_t> slices) {
    int64_t base = first / count * length;
    int64_t at = first % count;
    for (int64_t& slice : slices) {
      slice = base + indices.within(io, at, length);
      if (++at == count) {
        at = 0;
        base += length;
      }
    }
  };
  run_gather(op, "gather", {element_count(data, 0, axis) * count, width, locate});
}

void gather_elements(OpContext& op) {
  op.output(op.dtype(0), op.shape(1));
  run_gather(op, "gather elements", address_elements(op, op.axis(op.rank(0), 0)));
}

void gather_nd(OpContext& op) {
  Shape shape;
  Addressing addressing = address_by_coordinates(op, op.attribute<int64_t>("batch_dims", 0), shape);
  op.output(op.dtype(0), shape);
  run_gather(op, "gather by coordinates", std::move(addressing));
}

void reverse_sequence(OpContext& op) {
  const int64_t batch_axis = op.attribute<int64_t>("batch_axis", 1);
  const int64_t time_axis = op.attribute<int64_t>("time_axis", 0);
  const Shape& shape = op.shape(0);
  require(shape.size() >= 2, "the input must have at least 2 dimensions, but has the shape {}", shape);
  require((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
          "batch_axis and time_axis are {} and {}, but must be 0 and 1 in some order", batch_axis, time_axis);
  require(op.shape(1) == Shape{shape[batch_axis]}, "sequence_lens is {}, but the batch has {} entries",
          op.type(1), shape[batch_axis]);
  op.output(op.type(0));

  const auto locate = [=, lengths = IndexInput(op, 1)](const Buffers& io, int64_t pick,
                                                       std::span<int64_t> slices) {
    for (int64_t& slice : slices) {
      int64_t position[] = {pick / shape[1], pick % shape[1]};
      ++pick;
      const int64_t length = lengths(io, position[batch_axis]);
      if (length < 0 || length > shape[time_axis]) {
        fail(Fault::Run, "a sequence length is {}, but must be from 0 to {}", length, shape[time_axis]);
      }
      if (int64_t& time = position[time_axis]; time < length) time = length - 1 - time;
      slice = position[0] * shape[1] + position[1];
    }
  };
  run_gather(op, "reverse sequence", {shape[0] * shape[1], element_count(shape, 2, op.rank(0)), locate});
}

const OperatorRows kRows{
    {"Gather", 1, 2, gather, Moves},
    {"GatherElements", 11, 2, gather_elements, Copies},
    {"GatherND", 11, 2, gather_nd, Copies},
    {"ReverseSequence", 10, 2, reverse_sequence, Copies},
};

}  // namespace
}  // namespace onnxrun
