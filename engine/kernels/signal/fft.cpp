#include "kernels/signal/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace onnxrun::kernels {
namespace {

constexpr int64_t kLargestRadix = 31;

// exp(-2 pi i step / steps), exact at each quarter turn.
Complex root_of_unity(int64_t step, int64_t steps) {
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * step % steps) / static_cast<double>(steps);
  Complex root{std::cos(angle), -std::sin(angle)};
  for (int64_t quarter = 0; quarter < 4 * step / steps; ++quarter) root = {root.imaginary, -root.real};
  return root;
}

}  // namespace

Fft::Fft(int64_t length) : length_(length) {
  int64_t rest = length;
  for (; rest % 4 == 0; rest /= 4) radices_.push_back(4);
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  if (rest == 1) {
    roots_.resize(length);
    for (int64_t i = 0; i < length; ++i) roots_[i] = root_of_unity(i, length);
    return;
  }

  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  convolver_ = std::make_unique<Fft>(padded);
  chirp_.resize(length);
  chirp_spectrum_.resize(buffer_size());
  for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), ++i) {
    chirp_[i] = root_of_unity(square, 2 * length);
    chirp_spectrum_[i] = chirp_[i].conjugate() * (1.0 / static_cast<double>(padded));
    chirp_spectrum_[(padded - i) % padded] = chirp_spectrum_[i];
  }
  convolver_->transform(chirp_spectrum_.data());
  chirp_spectrum_.resize(padded);
}

// One step of Stockham's method, which needs no reordering afterwards.
void Fft::pass(int64_t radix, int64_t stride, const Complex* source, Complex* target) const {
  const int64_t gap = length_ / radix;
  std::array<Complex, kLargestRadix> sums;
  for (int64_t first = 0; first < gap; first += stride) {
    for (int64_t lane = 0; lane < stride; ++lane) {
      const Complex* x = source + first + lane;
      if (radix == 4) {
        const Complex even = x[0] + x[2 * gap];
        const Complex odd = x[gap] + x[3 * gap];
        const Complex even_difference = x[0] - x[2 * gap];
        const Complex odd_difference = x[gap] - x[3 * gap];
        const Complex turned{odd_difference.imaginary, -odd_difference.real};
        sums[0] = even + odd;
        sums[1] = even_difference + turned;
        sums[2] = even - odd;
        sums[3] = even_difference - turned;
      } else {
        for (int64_t k = 0; k < radix; ++k) {
          Complex sum = x[0];
          for (int64_t j = 1, turn = k; j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
            sum = sum + x[j * gap] * roots_[turn * gap];
          }
          sums[k] = sum;
        }
      }
      for (int64_t k = 0; k < radix; ++k)
        target[radix * first + k * stride + lane] = sums[k] * roots_[first * k];
    }
  }
}

void Fft::transform_by_convolution(Complex* buffer) const {
  const int64_t padded = convolver_->length_;
  for (int64_t i = 0; i < length_; ++i) buffer[i] = buffer[i] * chirp_[i];
  std::fill(buffer + length_, buffer + padded, Complex{});
  convolver_->transform(buffer);
  for (int64_t i = 0; i < padded; ++i) buffer[i] = (buffer[i] * chirp_spectrum_[i]).conjugate();
  convolver_->transform(buffer);
  for (int64_t i = 0; i < length_; ++i) buffer[i] = buffer[i].conjugate() * chirp_[i];
}

void Fft::transform(Complex* buffer) const {
  if (convolver_) {
    transform_by_convolution(buffer);
    return;
  }
  Complex* source = buffer;
  Complex* target = buffer + length_;
  int64_t stride = 1;
  for (const int64_t radix : radices_) {
    pass(radix, stride, source, target);
    std::swap(source, target);
    stride *= radix;
  }
  if (source != buffer) std::copy_n(source, length_, buffer);
}

}  // namespace onnxrun::kernels
