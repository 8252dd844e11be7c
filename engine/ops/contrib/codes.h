// How ONNX Runtime describes and stores weights of a few bits.
#pragma once

#include <bit>

#include "ops/contrib/shorthand.h"

namespace onnxrun {

inline int64_t block_size(OpContext& op, int64_t fallback = 0) {
  constexpr int64_t kSmallest = 16;
  const auto size = op.attribute("block_size", fallback);
  require(size >= kSmallest && size <= INT32_MAX && std::has_single_bit(static_cast<uint64_t>(size)),
          "block_size is {}, but must be a power of 2 from {} up", size, kSmallest);
  return size;
}

inline int64_t code_bits(OpContext& op, std::string_view name = "bits", int64_t fallback = 4) {
  const auto bits = op.attribute(name, fallback);
  require(bits == 2 || bits == 4 || bits == 8, "{} is {}, but must be 2, 4 or 8", name, bits);
  return bits;
}

// Whether the node lets its activations be rounded to 8 bits.
inline bool may_quantize(OpContext& op) {
  constexpr int64_t kInt8Level = 4;
  return op.attribute<int64_t>("accuracy_level", 0) == kInt8Level;
}

// The codes in each byte, side by side along the last of `rank` axes, from the low bits up or the high bits
// down.
inline ValueId unpacked(Expansion& e, ValueId bytes, int64_t rank, int64_t bits, bool high_first = false) {
  if (bits == 8) return bytes;
  std::vector<uint8_t> shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(high_first ? 8 - bits - shift : shift);
  const ValueId shifted = e("BitShift", {unsqueezed(e, bytes, {-1}), e.constant(Tensor::list(shifts))},
                            {{"direction", std::string("RIGHT")}});
  Ints pattern(rank, 0);
  pattern.back() = -1;
  return reshaped(e, e("BitwiseAnd", {shifted, e.scalar((1 << bits) - 1, DataType::UInt8)}), pattern);
}

}  // namespace onnxrun
