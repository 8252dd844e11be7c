// What the kernels run on.
#pragma once

#include <string>

namespace onnxrun::kernels {

// "oneDNN 3.13.4, AVX2", or "NEON"
std::string describe_backend();

// Whether the CPU has bfloat16 dot products.
bool has_bf16();

}  // namespace onnxrun::kernels
