// Loops that move items of any type, compiled once for each common size.
#pragma once

#include <cstdint>
#include <type_traits>

namespace onnxrun::kernels {

// Calls `loop(size)`. A common size is passed as a compile-time constant, so that a memcpy of it is one move.
template <class Loop>
void with_item_size(int64_t size, const Loop& loop) {
  switch (size) {
    case 1:
      return loop(std::integral_constant<int64_t, 1>());
    case 2:
      return loop(std::integral_constant<int64_t, 2>());
    case 4:
      return loop(std::integral_constant<int64_t, 4>());
    case 8:
      return loop(std::integral_constant<int64_t, 8>());
    case 12:
      return loop(std::integral_constant<int64_t, 12>());
    case 16:
      return loop(std::integral_constant<int64_t, 16>());
    default:
      return loop(size);
  }
}

}  // namespace onnxrun::kernels
