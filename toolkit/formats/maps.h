// Maps as tables: a column for each key, and a row for each map of a sequence.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace onnxrun::toolkit {

// The table of a map. Any other value is given as it is.
inline Tensor as_table(const Tensor& value) { return value.kind() == Kind::Map ? value.mapped() : value; }

// The table with its columns in the order of `keys`; nothing if the map has other keys.
std::optional<Tensor> values_in_order(const Tensor& map, const Tensor& keys);

// Joins `parts`, each with the elements of `shape`, along a new first axis.
Tensor stacked(const Tensors& parts, Shape shape);

}  // namespace onnxrun::toolkit
