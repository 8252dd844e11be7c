#include "core/shape.h"

#include <algorithm>
#include <numeric>

#include "core/limits.h"

namespace onnxrun {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} is too large", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} x {} is too large", a, b);
  return product;
}

int64_t element_count(std::span<const int64_t> shape) {
  require(std::ssize(shape) <= limits::kRank, "a rank of {} is beyond the limit of {}", shape.size(),
          limits::kRank);
  // Empty axes are left out of the check, so that no product of some of the dimensions overflows either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative dimension", Ints(shape.begin(), shape.end()));
    empty |= size == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > limits::kElements) {
      fail("the shape {} is too large", Ints(shape.begin(), shape.end()));
    }
  }
  return empty ? 0 : count;
}

int64_t element_count(const Shape& shape, int64_t begin, int64_t end) {
  require(0 <= begin && begin <= end && end <= std::ssize(shape), "the shape {} has too few dimensions",
          shape);
  return element_count(std::span(shape).subspan(begin, end - begin));
}

Ints strides_of(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[skipped + axis];
    require(size == shorter[axis] || size == 1 || shorter[axis] == 1, "the shapes {} and {} do not broadcast",
            a, b);
    if (size == 1) size = shorter[axis];
  }
  return result;
}

Ints broadcast_strides(const Shape& shape, const Shape& target) {
  require(broadcast(shape, target) == target, "the shape {} does not broadcast to {}", shape, target);
  const Ints own = strides_of(shape);
  Ints strides(target.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) strides[target.size() - shape.size() + axis] = own[axis];
  }
  return strides;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(-rank <= axis && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalize_axes(Ints axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    require(std::find(axes.begin(), axis, *axis) == axis, "axis {} is given twice", *axis);
  }
  return axes;
}

Ints iota(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Ints permute(const Ints& values, const Ints& order) {
  Ints result;
  for (const int64_t index : order) result.push_back(values[index]);
  return result;
}

Ints inverse_permutation(const Ints& order) {
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

bool next_index(std::span<int64_t> index, std::span<const int64_t> shape) {
  for (int64_t axis = std::ssize(index) - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::string to_string(const Ints& values) {
  constexpr size_t kShown = 2 * limits::kRank;
  std::string text = "[";
  for (size_t i = 0; i < std::min(values.size(), kShown); ++i) {
    text += (i == 0 ? "" : ", ") + std::to_string(values[i]);
  }
  return text + (values.size() > kShown ? ", ...]" : "]");
}

}  // namespace onnxrun
