// Operators whose output is as long as the data decides.
#include <algorithm>
#include <cmath>
#include <compare>

#include "core/convert.h"
#include "ops/expansion.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {
namespace {

Tensor truth_of(const Tensor& tensor) {
  if (tensor.dtype() != DataType::String) return convert(tensor, DataType::Bool);
  Tensor truth = Tensor::uninitialized(DataType::Bool, tensor.shape());
  std::ranges::transform(tensor.values<Text>(), truth.mutable_data<bool>(),
                         [](Text text) { return !text.view().empty(); });
  return truth;
}

void non_zero(OpContext& op) {
  op.evaluate([shape = op.shape(0), limit = op.options().memory_limit](const Tensors& inputs) -> Tensors {
    const Tensor truth = truth_of(inputs[0]);
    const int64_t count = truth.count() - std::ranges::count(truth.values<uint8_t>(), 0);
    const TensorType type{DataType::Int64, {std::ssize(shape), count}};
    check_memory("the indices", type.bytes(), limit);
    Tensor coordinates = Tensor::uninitialized(type.dtype, type.shape);
    Ints position(shape.size(), 0);
    int64_t found = 0;
    for (const uint8_t is_set : truth.values<uint8_t>()) {
      if (is_set != 0) {
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          coordinates.mutable_data<int64_t>()[axis * count + found] = position[axis];
        }
        ++found;
      }
      next_index(position, shape);
    }
    return {coordinates};
  });
}

void compress(OpContext& op) {
  require(op.dtype(1) == DataType::Bool && op.rank(1) == 1, "the condition must be a list of bool, but is {}",
          op.type(1));
  Expansion e(op);
  const bool flattens = !op.has_attribute("axis");
  const int64_t axis = flattens ? 0 : op.axis(op.rank(0), 0);
  const ValueId data = flattens ? e.reshape(e.input(0), {op.count(0)}) : e.input(0);
  const ValueId indices = e("Squeeze", {e("NonZero", {e.input(1)}), e.ints({0})});
  e.finish({e("Gather", {data, indices}, {{"axis", axis}})});
}

std::weak_ordering compare(std::integral auto a, std::integral auto b) { return a <=> b; }
std::weak_ordering compare(Text a, Text b) { return a.view() <=> b.view(); }

// As in NumPy, NaNs are equal to each other and come last.
std::weak_ordering compare(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) <=> std::isnan(b);
  return (a > b) <=> (a < b);
}

using RowOrder = std::function<std::weak_ordering(int64_t, int64_t)>;

RowOrder order_of_rows(const Tensor& rows) {
  const DataType dtype = rows.dtype();
  const DataType key_type = is_float(dtype)                                ? DataType::Float64
                            : is_signed_integer(dtype)                     ? DataType::Int64
                            : is_integer(dtype) || dtype == DataType::Bool ? DataType::UInt64
                                                                           : dtype;
  const int64_t width = element_count(rows.shape(), 1, rows.rank());
  RowOrder order;
  Types<double, int64_t, uint64_t, Text>::dispatch(key_type, [&]<class T>() {
    order = [keys = convert(rows, key_type), width](int64_t a, int64_t b) {
      for (int64_t i = 0; i < width; ++i) {
        const std::weak_ordering result =
            compare(keys.data<T>()[a * width + i], keys.data<T>()[b * width + i]);
        if (std::is_neq(result)) return result;
      }
      return std::weak_ordering::equivalent;
    };
  });
  return order;
}

// The distinct rows, where each first occurs, which of them each row is, and how often each occurs.
Tensors unique_rows(const Tensor& rows, bool sorted) {
  const int64_t count = rows.shape()[0];
  const RowOrder order = order_of_rows(rows);
  Ints by_value = iota(count);
  std::ranges::stable_sort(by_value, [&](int64_t a, int64_t b) { return std::is_lt(order(a, b)); });

  std::vector<Range> groups;
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || std::is_neq(order(by_value[i - 1], by_value[i]))) groups.push_back({i, i});
    ++groups.back().end;
  }
  const auto first_of = [&](const Range& group) { return by_value[group.begin]; };
  if (!sorted) std::ranges::sort(groups, {}, first_of);

  Tensor distinct =
      Tensor::uninitialized(rows.dtype(), with_axis(without_axis(rows.shape(), 0), 0, std::ssize(groups)));
  const int64_t row_bytes = element_count(rows.shape(), 1, rows.rank()) * size_of(rows.dtype());
  Ints firsts;
  Ints inverse(count);
  Ints counts;
  for (const Range& group : groups) {
    const int64_t id = std::ssize(firsts);
    std::copy_n(rows.data() + first_of(group) * row_bytes, row_bytes,
                distinct.mutable_data() + id * row_bytes);
    for (int64_t i = group.begin; i < group.end; ++i) inverse[by_value[i]] = id;
    firsts.push_back(first_of(group));
    counts.push_back(group.size());
  }
  return {distinct, Tensor::list(firsts), Tensor::list(inverse), Tensor::list(counts)};
}

void unique(OpContext& op) {
  constexpr int64_t kWorkingBytesPerRow = 80;
  const bool sorted = op.flag("sorted", true);
  const bool flattens = !op.has_attribute("axis");
  const int64_t axis = flattens ? 0 : op.axis(op.rank(0), 0);
  const Shape shape = flattens ? Shape{op.count(0)} : op.shape(0);
  require(op.output_count() <= 4, "the node has {} outputs, but the operator gives 4", op.output_count());
  op.evaluate([=, outputs = op.output_count(), limit = op.options().memory_limit](const Tensors& inputs) {
    check_memory("sorting the input", shape[axis] * kWorkingBytesPerRow, limit);
    Tensors results = unique_rows(move_axis(inputs[0].reshaped(shape), axis, 0), sorted);
    results[0] = move_axis(results[0], 0, axis);
    results.resize(outputs);
    return results;
  });
}

const OperatorRows kRows{
    {"Compress", 9, 2, compress, Copies},
    {"NonZero", 9, 1, non_zero},
    {"Unique", 11, 1, unique},
};

}  // namespace
}  // namespace onnxrun
