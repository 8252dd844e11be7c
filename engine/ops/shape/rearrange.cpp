#include "ops/shape/rearrange.h"

#include <algorithm>

#include "core/system/account.h"
#include "kernels/copy/strided_copy.h"

namespace onnxrun {
namespace {

bool is_dense(const Shape& shape, const Ints& strides) {
  const Ints dense = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

// A part that is empty along the axis need not fit the others: a Loop of no trips cannot know its shape.
const TensorType& model_part(PartTypes parts, int64_t axis) {
  const auto found = std::ranges::find_if(
      parts, [&](const TensorType* part) { return axis < part->rank() && part->shape[axis] != 0; });
  return found != parts.end() ? **found : *parts[0];
}

bool differ_in_one_axis(const Shape& a, const Shape& b, int64_t axis) {
  return std::equal(a.begin(), a.begin() + axis, b.begin()) &&
         std::equal(a.begin() + axis + 1, a.end(), b.begin() + axis + 1);
}

}  // namespace

Tensor read_strided(const Tensor& tensor, const Shape& shape, const Ints& strides, int64_t offset) {
  if (element_count(shape) == 0) return Tensor::zeros(tensor.dtype(), shape);
  const int64_t size = size_of(tensor.dtype());
  const std::byte* first = tensor.data() + offset * size;
  if (is_dense(shape, strides)) return {{tensor.dtype(), shape}, first, tensor.storage()};
  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  kernels::StridedCopy(shape, strides, size)(first, result.mutable_data());
  return result;
}

void read_strided(OpContext& op, std::string name, const Shape& shape, const Ints& strides, int64_t offset) {
  if (element_count(shape) == 0) return op.view(shape);
  const int64_t size = size_of(op.dtype(0));
  if (is_dense(shape, strides)) return op.view(shape, offset * size);
  op.output(op.dtype(0), shape);
  op.reads_unaligned(0);
  if (op.shapes_only()) return;
  op.run(std::move(name), [copy = kernels::StridedCopy(shape, strides, size),
                           first = offset * size](const Buffers& io) { copy(io.in(0) + first, io.out()); });
}

TensorType concatenated_type(PartTypes parts, int64_t axis) {
  const TensorType& model = model_part(parts, axis);
  TensorType joined = model;
  joined.shape[axis] = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    const TensorType& part = *parts[index];
    require(part.dtype == model.dtype && part.rank() == model.rank() && part.rank() == parts[0]->rank() &&
                (part.shape[axis] == 0 || differ_in_one_axis(part.shape, model.shape, axis)),
            "part {} is {}, which cannot be joined to {} along axis {}", index, part,
            part.rank() == parts[0]->rank() ? model : *parts[0], axis);
    joined.shape[axis] = checked_add(joined.shape[axis], part.shape[axis]);
  }
  element_count(joined.shape);
  return joined;
}

kernels::Concatenation concatenation(PartTypes parts, int64_t axis) {
  Ints widths(parts.size());
  std::ranges::transform(parts, widths.begin(), [&](const TensorType* part) {
    return element_count(part->shape, axis, part->rank()) * size_of(part->dtype);
  });
  return {element_count(model_part(parts, axis).shape, 0, axis), widths};
}

std::vector<Range> split_ranges(const Ints& sizes, int64_t length) {
  std::vector<Range> ranges;
  int64_t end = 0;
  for (const int64_t size : sizes) {
    require(size >= 0, "the sizes of the parts, {}, may not be negative", sizes);
    ranges.push_back({end, checked_add(end, size)});
    end += size;
  }
  require(end == length, "the sizes of the parts, {}, do not add up to the axis's {}", sizes, length);
  return ranges;
}

Tensor slice_along(const Tensor& tensor, int64_t axis, Range range) {
  Shape shape = tensor.shape();
  const Ints strides = strides_of(shape);
  shape[axis] = range.size();
  return read_strided(tensor, shape, strides, range.begin * strides[axis]);
}

Tensor subtensor(const Tensor& tensor, int64_t index) {
  return slice_along(tensor, 0, {index, index + 1}).reshaped(without_axis(tensor.shape(), 0));
}

Tensor move_axis(const Tensor& tensor, int64_t from, int64_t to) {
  const Ints order = with_axis(without_axis(iota(tensor.rank()), from), to, from);
  return read_strided(tensor, permute(tensor.shape(), order), permute(strides_of(tensor.shape()), order), 0);
}

Shape with_axis(Shape shape, int64_t axis, int64_t size) {
  shape.insert(shape.begin() + axis, size);
  return shape;
}

Shape without_axis(Shape shape, int64_t axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

void check_memory(std::string_view what, int64_t bytes, size_t limit) {
  if (limit == 0 || static_cast<size_t>(bytes) <= limit) return;
  fail(Fault::Run, Cure{kMemoryLimit}, "{} would take {}, but the memory limit is {}", what,
       format_bytes(bytes), format_bytes(limit));
}

}  // namespace onnxrun
