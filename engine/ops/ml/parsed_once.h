// The weights of these operators are attributes, which are too many to read again for each shape.
#pragma once

#include <memory>

#include "ops/op.h"

namespace onnxrun::ml {

// What `read` makes of the node, for kernels to share. It may depend on the inputs' types but not their
// shapes.
template <class T>
std::shared_ptr<const T> parsed_once(OpContext& op, T (*read)(OpContext&)) {
  return op.parameters<std::shared_ptr<const T>>([&] { return std::make_shared<const T>(read(op)); });
}

}  // namespace onnxrun::ml
