#include "toolkit/formats/elements.h"

#include <limits>

namespace onnxrun::toolkit {
namespace {

template <class T>
T element_as(const Tensor& tensor, int64_t index) {
  return convert(flat_slice(tensor, {index, index + 1}).aligned(), kDataTypeOf<T>).template data<T>()[0];
}

template <class T, class Sum>
Statistics gather_statistics(const Tensor& tensor) {
  T min = tensor.count() == 0 ? T() : element_as<T>(tensor, 0);
  T max = min;
  long double total = 0;
  bool undefined = tensor.count() == 0;
  for_each_chunk<T>(tensor, [&](std::span<const T> values, int64_t) {
    T low = min;
    T high = max;
    Sum sum = 0;
    bool has_nan = false;
    for (const T value : values) {
      low = std::min(low, value);
      high = std::max(high, value);
      sum += value;
      if constexpr (std::is_floating_point_v<T>) has_nan |= __builtin_isnan(value) != 0;
    }
    min = low;
    max = high;
    total += sum;
    undefined |= has_nan;
  });
  constexpr long double kNan = std::numeric_limits<long double>::quiet_NaN();
  return {undefined ? kNan : min, undefined ? kNan : max, total};
}

template <size_t kSize>
void gather_row(const std::byte* source, int64_t stride, std::byte* target, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * kSize, source + i * stride * kSize, kSize);
}

}  // namespace

Tensor flat_slice(const Tensor& tensor, Range range) {
  return {{tensor.dtype(), {range.size()}},
          tensor.data() + range.begin * size_of(tensor.dtype()),
          tensor.storage()};
}

std::string element_text(const Tensor& tensor, int64_t index) {
  const DataType dtype = tensor.dtype();
  if (dtype == DataType::String) return std::string(tensor.data<Text>()[index].view());
  if (dtype == DataType::Bool) return tensor.data<uint8_t>()[index] != 0 ? "true" : "false";
  if (dtype == DataType::Float64) return format("{}", element_as<double>(tensor, index));
  if (dtype == DataType::UInt64) return format("{}", element_as<uint64_t>(tensor, index));
  if (is_float(dtype)) return format("{}", element_as<float>(tensor, index));
  return format("{}", element_as<int64_t>(tensor, index));
}

Statistics statistics_of(const Tensor& tensor) {
  if (tensor.dtype() == DataType::Int64) return gather_statistics<int64_t, long double>(tensor);
  if (tensor.dtype() == DataType::UInt64) return gather_statistics<uint64_t, long double>(tensor);
  return gather_statistics<double, double>(tensor);
}

Tensor permute_axes(const Tensor& tensor, const Ints& order) {
  if (order == iota(tensor.rank())) return tensor;
  Shape shape = permute(tensor.shape(), order);
  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  if (result.count() == 0) return result;

  const Ints strides = permute(strides_of(tensor.shape()), order);
  const int64_t size = size_of(tensor.dtype());
  const auto gather = size == 1   ? gather_row<1>
                      : size == 2 ? gather_row<2>
                      : size == 4 ? gather_row<4>
                                  : gather_row<8>;
  const int64_t row = shape.back();
  shape.pop_back();
  Ints index(shape.size());
  std::byte* target = result.mutable_data();
  do {
    int64_t offset = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
    gather(tensor.data() + offset * size, strides.back(), target, row);
    target += row * size;
  } while (next_index(index, shape));
  return result;
}

}  // namespace onnxrun::toolkit
