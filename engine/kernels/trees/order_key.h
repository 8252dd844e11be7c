// Floats as integers in the same order.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace onnxrun::kernels {

// Both zeros give 0, and the next float gives the next integer. Not for NaN.
template <class Float>
auto order_key(Float value) {
  using Key = std::conditional_t<sizeof(Float) == 4, int32_t, int64_t>;
  const auto bits = std::bit_cast<Key>(value);
  const Key sign = bits >> (8 * sizeof(Key) - 1);
  return static_cast<Key>(((bits & std::numeric_limits<Key>::max()) ^ sign) - sign);
}

}  // namespace onnxrun::kernels
