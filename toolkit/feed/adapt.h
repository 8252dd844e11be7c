// Making what a user has into what a model declares.
#pragma once

#include <optional>

#include "graph/model.h"
#include "toolkit/picture/resample.h"
#include "toolkit/picture/tensors.h"

namespace onnxrun::cli {

// Whether the declaration allows this shape.
bool fits(const Port& port, const Shape& shape);

// Numbers to a float type, and integers to an integer type that holds them all. Anything else is left as it
// is.
Tensor convert_safely(const Tensor& tensor, DataType dtype);

// Converts the type, adds a missing batch axis and, if the array's `layout` is known, moves the channels.
Tensor adapt_array(Tensor array, const Port& port, std::optional<Layout> layout);

Tensor adapt_literal(const Tensor& literal, const Port& port);

Tensor adapt_picture(Bytes file, const Port& port, const Framing& framing, const Levels& levels,
                     size_t memory_limit);

}  // namespace onnxrun::cli
