// The rewrites that turn quantised graphs into integer graphs. They may move a rounding tie by one step.
#pragma once

#include "optimize/editor.h"

namespace onnxrun {

void move_bytes(const Draft& draft);
void recognise_integer_products(const Draft& draft);
void scale_integer_sums(const Draft& draft);
void fuse_quantization(const Draft& draft);

}  // namespace onnxrun
