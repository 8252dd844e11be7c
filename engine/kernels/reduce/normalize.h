// Normalisation of floats and doubles, on all threads. The output may be the input.
#pragma once

#include <cstdint>

namespace onnxrun::kernels {

// Element i of a tensor takes parameter `i / run % count`.
struct ParameterLayout {
  int64_t run = 1;
  int64_t count = 1;
};

// Gives each row a mean of 0 (if `centers`) and a mean square of 1, and then scales and shifts it. A row
// holds a whole number of runs, and does not wrap round the parameters.
struct RowNormalization {
  int64_t rows = 0;
  int64_t size = 0;
  double epsilon = 0;
  bool centers = true;
  ParameterLayout parameters;
};

// `bias` may be null, and so may `means` and `inverse_deviations`, which get a value for each row.
template <class T>
void normalize_rows(const RowNormalization& problem, const T* input, const T* scale, const T* bias, T* output,
                    float* means = nullptr, float* inverse_deviations = nullptr);

// output = (input - mean) * scale + bias, on `size` elements: a whole number of turns through the parameters.
template <class T>
void normalize_channels(int64_t size, ParameterLayout parameters, const T* input, const T* mean,
                        const T* scale, const T* bias, T* output);

}  // namespace onnxrun::kernels
