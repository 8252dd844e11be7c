// Operators that repeat their input.
#include "core/convert.h"
#include "kernels/copy/strided_copy.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

void expand(OpContext& op) {
  const Shape requested = op.ints(1);
  element_count(requested);  // broadcasting would let a negative size through
  const Shape shape = broadcast(op.shape(0), requested);
  read_strided(op, "expand", shape, broadcast_strides(op.shape(0), shape));
}

// Opset 1 repeats a single axis, and gives both numbers in the data's own type.
Ints repeats_of_one_axis(const OpContext& op) {
  require(op.count(1) == 1 && op.count(2) == 1, "tiles and axis must be single values");
  Ints repeats(op.rank(0), 1);
  const int64_t axis = normalize_axis(values_as<int64_t>(op.value(2))[0], op.rank(0));
  repeats[axis] = values_as<int64_t>(op.value(1))[0];
  return repeats;
}

void tile(OpContext& op) {
  const Shape& input = op.shape(0);
  const Ints repeats = op.opset() < 6 ? repeats_of_one_axis(op) : op.ints(1);
  require(repeats.size() == input.size(), "repeats is {}, but must have a number for each axis of {}",
          repeats, input);

  // Each axis is read as two: its repeats, which stand still, and itself.
  const Ints input_strides = strides_of(input);
  Shape shape;
  Shape doubled;
  Ints strides;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    require(repeats[axis] >= 0, "repeats is {}, but may not be negative", repeats);
    shape.push_back(checked_mul(repeats[axis], input[axis]));
    doubled.insert(doubled.end(), {repeats[axis], input[axis]});
    strides.insert(strides.end(), {0, input_strides[axis]});
  }
  if (shape == input) return op.view(shape);
  op.output(op.dtype(0), shape);
  if (op.shapes_only()) return;
  op.run("tile", [copy = kernels::StridedCopy(doubled, strides, size_of(op.dtype(0)))](const Buffers& io) {
    copy(io.in(0), io.out());
  });
}

const OperatorRows kRows{{"Expand", 8, 2, expand, Moves}, {"Tile", 1, 3, tile, Copies}};

}  // namespace
}  // namespace onnxrun
