// Moving elements about: what the shape operators share with those that work on whole tensors at run time.
#pragma once

#include "kernels/copy/concatenation.h"
#include "ops/op.h"

namespace onnxrun {

// Finishes an operator whose output reads input 0 through `strides` from the element at `offset`: as a view
// if those elements lie together and in order, and else as a copy.
void read_strided(OpContext& op, std::string name, const Shape& shape, const Ints& strides,
                  int64_t offset = 0);

using PartTypes = std::span<const TensorType* const>;

// Checks that the parts fit together along a non-negative axis.
TensorType concatenated_type(PartTypes parts, int64_t axis);
kernels::Concatenation concatenation(PartTypes parts, int64_t axis);

// The parts of an axis of that length that have these sizes, which must add up to it.
std::vector<Range> split_ranges(const Ints& sizes, int64_t length);

// These share the elements where they can.
Tensor read_strided(const Tensor& tensor, const Shape& shape, const Ints& strides, int64_t offset);
Tensor slice_along(const Tensor& tensor, int64_t axis, Range range);
Tensor subtensor(const Tensor& tensor, int64_t index);  // tensor[index]
Tensor move_axis(const Tensor& tensor, int64_t from, int64_t to);

Shape with_axis(Shape shape, int64_t axis, int64_t size);
Shape without_axis(Shape shape, int64_t axis);

// For results that the memory plan cannot foresee. Fails if `what` would take more than `limit`.
void check_memory(std::string_view what, int64_t bytes, size_t limit);

}  // namespace onnxrun
