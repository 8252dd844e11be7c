// Making what a user has into what a model declares.
#pragma once

#include <optional>

#include "onnxrun.h"
#include "toolkit/feed/options.h"

namespace onnxrun::toolkit {

// Whether the declaration allows this shape.
bool fits(const Port& port, const Shape& shape);

// float32 if the model does not say.
inline DataType element_type(const Port& port) {
  return port.dtype == DataType::Undefined ? DataType::Float32 : port.dtype;
}

// Numbers to a float type, and integers to an integer type that holds them all. Anything else is left as it
// is.
Tensor convert_safely(const Tensor& tensor, DataType dtype);

// Converts the type, adds a missing batch axis and, if the array's `layout` is known, moves the channels.
Tensor adapt_array(Tensor array, const Port& port, std::optional<Layout> layout);

Tensor adapt_literal(const Tensor& literal, const Port& port);

// These fail if the input takes no pictures.
int64_t picture_channels(const Port& port);
int64_t affordable_pixels(const Port& port,
                          const FeedOptions& options);  // of the picture before it is framed
Tensor adapt_picture(Picture picture, const Port& port, const FeedOptions& options);

// Of floats [samples, channels]. The channels are averaged unless the input declares as many.
Tensor adapt_sound(const Tensor& sound, const Port& port);

}  // namespace onnxrun::toolkit
