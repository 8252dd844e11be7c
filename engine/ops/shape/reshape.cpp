// Operators that keep the elements in their order, and so cost nothing.
#include <algorithm>

#include "core/limits.h"
#include "kernels/copy/strided_copy.h"
#include "ops/expansion.h"

namespace onnxrun {
namespace {

void identity(OpContext& op) {
  if (op.kind(0) != Kind::Tensor) {
    Expansion e(op);
    return e.finish({e.input(0)});
  }
  op.view(op.shape(0));
  op.divisible_along(iota(op.rank(0)), {0});
}

void copy(OpContext& op) {
  op.output(op.type(0));
  op.divisible_along(iota(op.rank(0)), {0});
  op.reads_unaligned(0);
  op.run("copy",
         [bytes = op.type(0).bytes()](const Buffers& io) { kernels::copy_bytes(io.in(0), io.out(), bytes); });
}

// Fills in the -1 of a requested shape, and its zeros unless they are meant literally.
Shape resolve_shape(const Shape& requested, const Shape& input, bool allow_zero) {
  Shape shape = requested;
  Shape uncopied = input;  // an axis that is copied has no say in the -1, even if it is empty
  int64_t known = 1;
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) {
      require(!inferred, "the shape {} has more than one -1", requested);
      inferred = axis;
      shape[axis] = 1;
    } else if (shape[axis] == 0 && !allow_zero) {
      require(axis < input.size(), "the shape {} copies axis {}, which {} lacks", requested, axis, input);
      shape[axis] = input[axis];
      uncopied[axis] = 1;
    } else {
      known = checked_mul(known, shape[axis]);
    }
  }
  if (inferred) {
    element_count(shape);  // refuses negative sizes
    require(known != 0, "the -1 in {} could be any size, as another axis is empty", requested);
    require(element_count(uncopied) % known == 0, "cannot reshape {} to {}", input, requested);
    shape[*inferred] = element_count(uncopied) / known;
  }
  require(element_count(shape) == element_count(input), "cannot reshape {} to {}", input, requested);
  return shape;
}

// Rows of an output axis are rows of an input axis if both begin, and both end, at the same element.
std::optional<Band> reshaped_band(const Shape& input, const Shape& output, int64_t axis, Range rows) {
  if (element_count(input) == 0) return std::nullopt;
  const int64_t output_row = strides_of(output)[axis];
  const int64_t begin = rows.begin * output_row;
  const int64_t end = rows.end * output_row;
  const Ints input_rows = strides_of(input);
  for (int64_t from = 0; from < std::ssize(input); ++from) {
    const int64_t row = input_rows[from];
    if (row * input[from] != output_row * output[axis] || begin % row != 0 || end % row != 0) continue;
    return Band{{{0, from, {begin / row, end / row}}}};
  }
  return std::nullopt;
}

void reshape(OpContext& op) {
  const Shape requested = op.opset() < 5 ? op.attribute<Ints>("shape") : op.ints(1);
  op.view(resolve_shape(requested, op.shape(0), op.flag("allowzero")));
}

// What every node becomes that only changes a shape. The new one is that which the graph has for its output.
void view(OpContext& op) {
  const Shape& shape = op.planned_output().shape;
  require(element_count(shape) == op.count(0), "cannot reshape {} to {}", op.shape(0), shape);
  op.view(shape);
  op.divisible([input = op.shape(0), shape](int64_t axis, Range rows) {
    return reshaped_band(input, shape, axis, rows);
  });
}

void flatten(OpContext& op) {
  const int64_t rank = op.rank(0);
  int64_t axis = op.attribute<int64_t>("axis", 1);
  if (axis != rank) axis = normalize_axis(axis, rank);
  op.view({element_count(op.shape(0), 0, axis), element_count(op.shape(0), axis, rank)});
}

void squeeze(OpContext& op) {
  const std::optional<Ints> axes = op.ints_moved_to_input("axes", 13, 1);
  Shape shape = op.shape(0);
  if (!axes || axes->empty()) {
    std::erase(shape, 1);
    return op.view(shape);
  }
  constexpr int64_t kRemoved = -1;
  for (const int64_t given : *axes) {
    const int64_t axis = normalize_axis(given, op.rank(0));
    require(op.shape(0)[axis] == 1, "cannot squeeze axis {} of {}, as its size is not 1", axis, op.shape(0));
    shape[axis] = kRemoved;
  }
  std::erase(shape, kRemoved);
  op.view(shape);
}

void unsqueeze(OpContext& op) {
  const std::optional<Ints> given = op.ints_moved_to_input("axes", 13, 1);
  require(given.has_value(), "the axes are missing");
  const int64_t rank = op.rank(0) + std::ssize(*given);
  require(rank <= limits::kRank, "a rank of {} is beyond the limit of {}", rank, limits::kRank);
  Ints axes = normalize_axes(*given, rank);
  std::ranges::sort(axes);
  Shape shape = op.shape(0);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  op.view(shape);
}

void shape_of(OpContext& op) {
  const int64_t rank = op.rank(0);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = op.attribute(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  op.measure({start, end});
}

void size(OpContext& op) { op.result(Tensor::scalar(op.count(0))); }

const OperatorRows kRows{
    {"Copy", 1, 1, copy, Internal},      {"Flatten", 1, 1, flatten, Moves},
    {"Identity", 1, 1, identity, Moves}, {"Reshape", 1, 2, reshape, Moves},
    {"Shape", 1, 1, shape_of},           {"Size", 1, 1, size},
    {"Squeeze", 1, 2, squeeze, Moves},   {"Unsqueeze", 1, 2, unsqueeze, Moves},
    {"View", 1, 1, view, Internal},
};

}  // namespace
}  // namespace onnxrun
