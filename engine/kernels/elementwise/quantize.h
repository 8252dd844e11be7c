// Elementwise work on integers that are held in one byte, with one scale and one zero point.
#pragma once

#include <array>
#include <cstdint>

namespace onnxrun::kernels {

struct Interval {
  float low = 0;
  float high = 0;

  bool operator==(const Interval&) const = default;
};

// A byte stands for (byte - zero) * scale.
struct Quantization {
  float scale = 1;
  int zero = 0;
  bool is_signed = false;

  // Flipping the top bit of a signed byte adds 128 and makes it unsigned.
  uint8_t flip() const { return is_signed ? 0x80 : 0; }
  int16_t unsigned_zero() const { return static_cast<int16_t>(zero + flip()); }
  Interval limits() const { return is_signed ? Interval{-128, 127} : Interval{0, 255}; }
  bool operator==(const Quantization&) const = default;
};

// y = round(x / scale) + zero, kept within `limits`. Ties go to even, and NaN to the low limit.
void quantize(const float* x, int64_t count, float scale, int zero, Interval limits, uint8_t* y);

// y = (x - zero) * scale.
void dequantize(const uint8_t* x, bool is_signed, int64_t count, float scale, int zero, float* y);

// The smallest interval that holds zero and every element that is not NaN.
Interval extent_with_zero(const float* x, int64_t count);

// Spreads that interval over the unsigned bytes, as DynamicQuantizeLinear does. Threaded; `y` may be null.
Quantization quantize_dynamically(const float* x, int64_t count, uint8_t* y);

// Any function from byte to byte.
class ByteTable {
 public:
  using Values = std::array<uint8_t, 256>;

  explicit ByteTable(const Values& values);

  const Values& values() const { return values_; }
  // `y` may be `x`.
  void apply(const uint8_t* x, int64_t count, uint8_t* y) const;
  bool operator==(const ByteTable&) const = default;

 private:
  Values values_;
  Values changes_;  // each 16 values xor the 16 before, in each half of the table
};

// A sum or product of two quantised operands, quantised: the very bytes that the three steps give in float32.
struct ByteArithmetic {
  enum class Kind { Add, Mul };

  Kind kind = Kind::Add;
  Quantization a;
  Quantization b;
  Quantization result;
  Interval limits = result.limits();  // narrower after a Relu or Clip

  // `first` and `y`, which may be the same, have `rows` rows of `count` bytes. `second` has one for them all.
  void apply(const uint8_t* first, const uint8_t* second, int64_t rows, int64_t count, uint8_t* y) const;
  bool operator==(const ByteArithmetic&) const = default;
};

}  // namespace onnxrun::kernels
