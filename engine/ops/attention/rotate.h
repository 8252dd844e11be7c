// The rotation of one head's values by the angles of its position.
#pragma once

#include <cstdint>

namespace onnxrun {

// Pair i is the values at i * step and i * step + gap.
template <class T>
void rotate(const T* x, const T* cosines, const T* sines, int64_t pairs, bool interleaved, T* y) {
  const int64_t step = interleaved ? 2 : 1;
  const int64_t gap = interleaved ? 1 : pairs;
  for (int64_t i = 0; i < pairs; ++i) {
    const T real = x[i * step];
    const T imaginary = x[i * step + gap];
    y[i * step] = cosines[i] * real - sines[i] * imaginary;
    y[i * step + gap] = sines[i] * real + cosines[i] * imaginary;
  }
}

}  // namespace onnxrun
