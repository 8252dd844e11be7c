#include "toolkit/check/compare.h"

#include <cmath>
#include <limits>

#include "toolkit/formats/elements.h"
#include "toolkit/formats/maps.h"

namespace onnxrun::toolkit {
namespace {

struct Tally {
  int64_t differing = 0;
  int64_t worst = 0;
  double worst_error = -1;
  double max_error = 0;

  void count(int64_t index, double error) {
    ++differing;
    if (error <= worst_error) return;
    worst = index;
    worst_error = error;
  }
};

Tally tally_floats(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  Tally tally;
  for_each_chunk<double>(actual, [&](std::span<const double> values, int64_t first) {
    const auto wanted = values_as<double>(flat_slice(expected, {first, first + std::ssize(values)}));
    for (size_t i = 0; i < values.size(); ++i) {
      const double got = values[i];
      const double want = wanted[i];
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      const bool finite = std::isfinite(got) && std::isfinite(want);
      const double error = finite ? std::abs(got - want) : std::numeric_limits<double>::infinity();
      tally.max_error = std::max(tally.max_error, error);
      if (!finite || error > tolerance.atol + tolerance.rtol * std::abs(want)) tally.count(first + i, error);
    }
  });
  return tally;
}

Tally tally_exactly(const Tensor& actual, const Tensor& expected) {
  Tally tally;
  if (actual == expected) return tally;
  const int64_t size = size_of(actual.dtype());
  const auto number = [](const Tensor& tensor, int64_t index) {
    double value = 0;
    const DataType dtype = tensor.dtype();
    if (is_integer(dtype))
      convert(tensor.data() + index * size_of(dtype), dtype, &value, DataType::Float64, 1);
    return value;
  };
  for (int64_t i = 0, count = actual.count(); i < count; ++i) {
    if (std::memcmp(actual.data() + i * size, expected.data() + i * size, size) == 0) continue;
    tally.count(i, std::abs(number(actual, i) - number(expected, i)));
  }
  return tally;
}

Ints position_of(int64_t index, const Shape& shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return position;
}

Comparison verdict_of(const Tally& tally, const Tensor& actual, const Tensor& expected) {
  if (tally.differing == 0) return {.max_error = tally.max_error};
  return {format("{} of {} elements differ; the worst, at {}, is {} but should be {}", tally.differing,
                 actual.count(), position_of(tally.worst, actual.shape()), element_text(actual, tally.worst),
                 element_text(expected, tally.worst)),
          tally.differing, tally.max_error};
}

Comparison compare_sequences(const Tensors& actual, const Tensors& expected, const Tolerance& tolerance) {
  if (actual.size() != expected.size()) {
    return {format("got a sequence of {} tensors, expected {}", actual.size(), expected.size())};
  }
  Comparison all;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Comparison one = compare(actual[i], expected[i], tolerance);
    if (all.matches() && !one.matches())
      all.problem = format("tensor {} of the sequence: {}", i, one.problem);
    all.differing += one.differing;
    all.max_error = std::max(all.max_error, one.max_error);
  }
  return all;
}

Comparison compare_maps(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.rank() == 2 && expected.rank() == 2 && actual.shape()[0] + expected.shape()[0] == 0) return {};
  const std::optional<Tensor> table = values_in_order(expected, actual.keys());
  return table ? compare(actual.mapped(), *table, tolerance) : Comparison{"the maps have other keys"};
}

}  // namespace

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.kind() == Kind::None && expected.kind() == Kind::None) return {};
  if (actual.kind() == Kind::Sequence && expected.kind() == Kind::Sequence) {
    return compare_sequences(actual.elements(), expected.elements(), tolerance);
  }
  if (actual.kind() == Kind::Map && expected.kind() == Kind::Map)
    return compare_maps(actual, expected, tolerance);
  if (actual.type() != expected.type())
    return {format("got {}, expected {}", actual.type(), expected.type())};
  if (is_float(actual.dtype())) return compare_as_reals(actual, expected, tolerance);
  return verdict_of(tally_exactly(actual.aligned(), expected.aligned()), actual, expected);
}

Comparison compare_as_reals(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  return verdict_of(tally_floats(actual, expected, tolerance), actual, expected);
}

}  // namespace onnxrun::toolkit
