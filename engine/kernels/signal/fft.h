// The discrete Fourier transform of any length in O(n log n), in double precision.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace onnxrun::kernels {

// Unlike std::complex, this multiplies without a library call to recover infinities.
struct Complex {
  double real = 0;
  double imaginary = 0;

  Complex conjugate() const { return {real, -imaginary}; }
  Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
  Complex operator-(Complex other) const { return {real - other.real, imaginary - other.imaginary}; }
  Complex operator*(double factor) const { return {real * factor, imaginary * factor}; }
  Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }
};

class Fft {
 public:
  explicit Fft(int64_t length);

  // How many elements the buffer of `transform` must have.
  int64_t buffer_size() const { return convolver_ ? convolver_->buffer_size() : 2 * length_; }

  // The forward transform, in place, of the first `length` elements. The others are working space.
  void transform(Complex* buffer) const;

 private:
  void pass(int64_t radix, int64_t stride, const Complex* source, Complex* target) const;
  void transform_by_convolution(Complex* buffer) const;

  int64_t length_;
  std::vector<int64_t> radices_;
  std::vector<Complex> roots_;

  // Bluestein's method, for a length with a large prime factor.
  std::unique_ptr<Fft> convolver_;
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace onnxrun::kernels
