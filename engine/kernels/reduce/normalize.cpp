#include "kernels/reduce/normalize.h"

#include <algorithm>
#include <cmath>

#include "core/system/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/normalize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

// The sums of (row - origin) and of its squares. Blocks are added up in double, so long rows lose nothing.
void sum_floats(const float* row, int64_t size, float origin, double& sum, double& sum_of_squares) {
  constexpr int64_t kBlock = 1024;
  const FloatTag d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const FloatVector from = hn::Set(d, origin);
  sum = sum_of_squares = 0;
  for (int64_t start = 0; start < size; start += kBlock) {
    const int64_t end = std::min(size, start + kBlock);
    FloatVector sums[2] = {hn::Zero(d), hn::Zero(d)};  // two of each hide the latency of an addition
    FloatVector squares[2] = {hn::Zero(d), hn::Zero(d)};
    const auto add = [&](int chain, FloatVector value) HWY_ATTR {
      const FloatVector offset = hn::Sub(value, from);
      sums[chain] = hn::Add(sums[chain], offset);
      squares[chain] = hn::MulAdd(offset, offset, squares[chain]);
    };
    int64_t i = start;
    for (; i + 2 * lanes <= end; i += 2 * lanes) {
      add(0, hn::LoadU(d, row + i));
      add(1, hn::LoadU(d, row + i + lanes));
    }
    for_each_vector(end - i, [&](int64_t j, auto part) HWY_ATTR { add(0, part.load_or(from, row + i + j)); });
    sum += hn::ReduceSum(d, hn::Add(sums[0], sums[1]));
    sum_of_squares += hn::ReduceSum(d, hn::Add(squares[0], squares[1]));
  }
}

// The mean is taken off as two floats, since one would round away the spread around a large mean.
void standardize_floats(const float* input, int64_t size, double mean, float factor, const float* scale,
                        const float* bias, bool each, float* output) {
  const FloatTag d;
  const auto rounded_mean = static_cast<float>(mean);
  const FloatVector high = hn::Set(d, rounded_mean);
  const FloatVector low = hn::Set(d, std::isfinite(mean) ? static_cast<float>(mean - rounded_mean) : 0);
  const FloatVector shared_factor = hn::Set(d, each ? factor : factor * *scale);
  const FloatVector shared_bias = hn::Set(d, bias == nullptr ? -0.0F : *bias);
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    const FloatVector centered = hn::Sub(hn::Sub(part.load(input + i), high), low);
    part.store(hn::MulAdd(centered, each ? hn::Mul(shared_factor, part.load(scale + i)) : shared_factor,
                          each && bias != nullptr ? part.load(bias + i) : shared_bias),
               output + i);
  });
}

void shift_and_scale_floats(const float* input, int64_t size, const float* mean, const float* scale,
                            const float* bias, float* output) {
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    const FloatVector centered = hn::Sub(part.load(input + i), part.load(mean + i));
    part.store(hn::MulAdd(centered, part.load(scale + i), part.load(bias + i)), output + i);
  });
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(sum_floats);
HWY_EXPORT(standardize_floats);
HWY_EXPORT(shift_and_scale_floats);

struct Moments {
  double mean = 0;
  double mean_square = 0;
};

// Of row - origin.
Moments moments_about(const float* row, int64_t size, float origin) {
  double sum = 0;
  double squares = 0;
  HWY_DYNAMIC_DISPATCH(sum_floats)(row, size, origin, sum, squares);
  return {sum / static_cast<double>(size), squares / static_cast<double>(size)};
}

Moments moments_about(const double* row, int64_t size, double origin) {
  double sum = 0;
  double squares = 0;
  for (int64_t i = 0; i < size; ++i) {
    sum += row[i] - origin;
    squares += (row[i] - origin) * (row[i] - origin);
  }
  return {sum / static_cast<double>(size), squares / static_cast<double>(size)};
}

// The mean and the variance. Squares lose the variance when the mean dwarfs it, so such a row is measured
// again.
template <class T>
Moments central_moments(const T* row, int64_t size) {
  T origin = 0;
  Moments about = moments_about(row, size, origin);
  if (!(2 * about.mean * about.mean < about.mean_square) || std::isinf(about.mean_square)) {
    origin = static_cast<T>(about.mean);
    about = moments_about(row, size, origin);
  }
  return {origin + about.mean, std::max(about.mean_square - about.mean * about.mean, 0.0)};
}

// (input - mean) * factor * scale + bias, with a scale and a bias for `each` element or else one for all.
void standardize(const float* input, int64_t size, double mean, double factor, const float* scale,
                 const float* bias, bool each, float* output) {
  HWY_DYNAMIC_DISPATCH(standardize_floats)(input, size, mean, static_cast<float>(factor), scale, bias, each,
                                           output);
}

void standardize(const double* input, int64_t size, double mean, double factor, const double* scale,
                 const double* bias, bool each, double* output) {
  for (int64_t i = 0; i < size; ++i) {
    const int64_t parameter = each ? i : 0;
    output[i] = (input[i] - mean) * factor * scale[parameter] + (bias != nullptr ? bias[parameter] : 0);
  }
}

}  // namespace

template <class T>
void normalize_rows(const RowNormalization& problem, const T* input, const T* scale, const T* bias, T* output,
                    float* means, float* inverse_deviations) {
  const int64_t size = problem.size;
  const int64_t run = std::max<int64_t>(problem.parameters.run, 1);
  const bool each = run == 1;
  const int64_t piece = each ? size : run;
  parallel_ranges(problem.rows, 2 * size, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* values = input + row * size;
      const Moments moments = problem.centers ? central_moments(values, size)
                                              : Moments{0, moments_about(values, size, T{0}).mean_square};
      const double factor = 1 / std::sqrt(moments.mean_square + problem.epsilon);
      if (means != nullptr) means[row] = static_cast<float>(moments.mean);
      if (inverse_deviations != nullptr) inverse_deviations[row] = static_cast<float>(factor);
      for (int64_t at = row * size; output != nullptr && at < (row + 1) * size; at += piece) {
        const int64_t parameter = at / run % problem.parameters.count;
        standardize(input + at, piece, moments.mean, factor, scale + parameter,
                    bias != nullptr ? bias + parameter : nullptr, each, output + at);
      }
    }
  });
}

template <class T>
void normalize_channels(int64_t size, ParameterLayout parameters, const T* input, const T* mean,
                        const T* scale, const T* bias, T* output) {
  const bool each = std::is_same_v<T, float> && parameters.run == 1;
  const int64_t piece = each ? parameters.count : parameters.run;
  parallel_ranges(size / piece, piece, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t at = index * piece;
      const int64_t channel = index % parameters.count;
      if (!each) {
        standardize(input + at, piece, mean[channel], 1, scale + channel, bias + channel, false, output + at);
      } else if constexpr (std::is_same_v<T, float>) {
        HWY_DYNAMIC_DISPATCH(shift_and_scale_floats)(input + at, piece, mean, scale, bias, output + at);
      }
    }
  });
}

template void normalize_rows(const RowNormalization&, const float*, const float*, const float*, float*,
                             float*, float*);
template void normalize_rows(const RowNormalization&, const double*, const double*, const double*, double*,
                             float*, float*);
template void normalize_channels(int64_t, ParameterLayout, const float*, const float*, const float*,
                                 const float*, float*);
template void normalize_channels(int64_t, ParameterLayout, const double*, const double*, const double*,
                                 const double*, double*);

}  // namespace onnxrun::kernels
#endif
