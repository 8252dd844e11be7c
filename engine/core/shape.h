// Shapes, and size arithmetic that cannot overflow unnoticed.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"

namespace onnxrun {

using Ints = std::vector<int64_t>;
using Shape = Ints;

// The half-open interval [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// The number of elements. Refuses negative dimensions, and ranks and sizes beyond the limits.
int64_t element_count(std::span<const int64_t> shape);

// The product of the dimensions from `begin` up to `end`.
int64_t element_count(const Shape& shape, int64_t begin, int64_t end);

// Row-major strides, in elements.
Ints strides_of(const Shape& shape);

// NumPy's broadcast of two shapes.
Shape broadcast(const Shape& a, const Shape& b);

// Strides that read a tensor of `shape` as if it were broadcast to `target`.
Ints broadcast_strides(const Shape& shape, const Shape& target);

// Turns an axis in [-rank, rank) into one in [0, rank).
int64_t normalize_axis(int64_t axis, int64_t rank);

// The same for a list, which may not repeat an axis.
Ints normalize_axes(Ints axes, int64_t rank);

// 0, 1, ... count - 1.
Ints iota(int64_t count);

// result[i] = values[order[i]], as Transpose does to a shape.
Ints permute(const Ints& values, const Ints& order);
Ints inverse_permutation(const Ints& order);

// Steps `index` through `shape` in row-major order. Returns false once it has wrapped round to zero.
bool next_index(std::span<int64_t> index, std::span<const int64_t> shape);

// "[1, 3, 224, 224]"
std::string to_string(const Ints& values);

}  // namespace onnxrun

template <>
struct fmt::formatter<onnxrun::Ints> : onnxrun::FormatterOf<onnxrun::Ints, onnxrun::to_string> {};
