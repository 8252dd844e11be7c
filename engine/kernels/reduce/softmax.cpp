#include "kernels/reduce/softmax.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "core/system/threads.h"
#include "kernels/copy/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/reduce/softmax-inl.h"
#include "kernels/simd/gradual_exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kColumns = 128;  // the lines that are worked on side by side
constexpr int64_t kLongestShortLine = 15;

// The sum of a line's terms is 1 for each of its `peaks`, plus the `rest`. Kept apart, a small rest is not
// lost.
HWY_INLINE void add_term(FloatVector shifted, FloatVector term, FloatVector& peaks, FloatVector& rest) {
  const auto is_peak = hn::Eq(shifted, hn::Zero(FloatTag()));
  peaks = hn::Add(peaks, hn::IfThenElseZero(is_peak, term));
  rest = hn::Add(rest, hn::IfThenZeroElse(is_peak, term));
}

void softmax_row(const float* input, float* output, int64_t size, bool logarithm) {
  const FloatTag d;
  const FloatVector highest = hn::Set(d, row_max(input, size));
  FloatVector peaks = hn::Zero(d);
  FloatVector rest = hn::Zero(d);
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    const FloatVector shifted = hn::Sub(part.load_or(hn::Set(d, kMinusInfinity), input + i), highest);
    const FloatVector term = gradual_exp(d, shifted);
    part.store(logarithm ? shifted : term, output + i);
    add_term(shifted, term, peaks, rest);
  });
  const float beyond_one = (hn::ReduceSum(d, peaks) - 1) + hn::ReduceSum(d, rest);
  if (!logarithm) return scale_row(output, size, 1 / (1 + beyond_one));
  const FloatVector log_sum = hn::Set(d, std::log1p(beyond_one));
  for_each_vector(size, [&](int64_t i, auto part)
                            HWY_ATTR { part.store(hn::Sub(part.load(output + i), log_sum), output + i); });
}

// Down each of up to kColumns adjacent columns.
void softmax_columns(const float* input, float* output, int64_t size, int64_t stride, int64_t columns,
                     bool logarithm) {
  const FloatTag d;
  HWY_ALIGN float highest[kColumns];
  HWY_ALIGN float peaks[kColumns];
  HWY_ALIGN float sums[kColumns];
  std::fill_n(highest, round_up(columns, kMostLanes), kMinusInfinity);
  std::fill_n(peaks, round_up(columns, kMostLanes), 0.0F);
  std::fill_n(sums, round_up(columns, kMostLanes), 0.0F);
  const auto pass = [&](const auto& body) HWY_ATTR {
    for (int64_t row = 0; row < size; ++row) {
      for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR { body(row * stride + i, i, part); });
    }
  };
  pass([&](int64_t at, int64_t i, auto part) HWY_ATTR {
    hn::Store(at_least(hn::Load(d, highest + i), part.load(input + at)), d, highest + i);
  });
  pass([&](int64_t at, int64_t i, auto part) HWY_ATTR {
    const FloatVector shifted = hn::Sub(part.load(input + at), hn::Load(d, highest + i));
    const FloatVector term = gradual_exp(d, shifted);
    part.store(logarithm ? shifted : term, output + at);
    FloatVector ones = hn::Load(d, peaks + i);
    FloatVector rest = hn::Load(d, sums + i);
    add_term(shifted, term, ones, rest);
    hn::Store(ones, d, peaks + i);
    hn::Store(rest, d, sums + i);
  });
  for (int64_t i = 0; i < columns; ++i)
    sums[i] = logarithm ? std::log1p(peaks[i] - 1 + sums[i]) : peaks[i] + sums[i];
  pass([&](int64_t at, int64_t i, auto part) HWY_ATTR {
    const FloatVector value = part.load(output + at);
    const FloatVector sum = hn::Load(d, sums + i);
    part.store(logarithm ? hn::Sub(value, sum) : hn::Div(value, sum), output + at);
  });
}

// Lines too short to fill a vector are set side by side first.
void softmax_short_lines(const Softmax& problem, const float* input, float* output, Range lines) {
  HWY_ALIGN float block[kLongestShortLine][kColumns] = {};
  const auto [outer, size, inner, logarithm] = problem;
  const int64_t first = lines.begin * size;
  if (inner == 1 && transpose_floats(input + first, size, block[0], kColumns, size, lines.size())) {
    softmax_columns(block[0], block[0], size, kColumns, lines.size(), logarithm);
    if (transpose_floats(block[0], kColumns, output + first, size, lines.size(), size)) return;
  }
  int64_t starts[kColumns];
  int64_t column = lines.begin % inner;
  int64_t plane = lines.begin / inner * size * inner;
  for (int64_t line = 0; line < lines.size(); ++line) {
    starts[line] = plane + column;
    if (++column < inner) continue;
    column = 0;
    plane += size * inner;
  }
  for (int64_t k = 0; k < size; ++k) {
    for (int64_t line = 0; line < lines.size(); ++line) block[k][line] = input[starts[line] + k * inner];
  }
  softmax_columns(block[0], block[0], size, kColumns, lines.size(), logarithm);
  for (int64_t k = 0; k < size; ++k) {
    for (int64_t line = 0; line < lines.size(); ++line) output[starts[line] + k * inner] = block[k][line];
  }
}

// Lines are numbered through [outer, inner].
void softmax_lines(const Softmax& problem, const float* input, float* output, Range lines) {
  const auto [outer, size, inner, logarithm] = problem;
  for (int64_t line = lines.begin, count = 0; line < lines.end; line += count) {
    count = std::min(kColumns, lines.end - line);
    if (size <= kLongestShortLine && inner < kSmallestVectorPixel) {
      softmax_short_lines(problem, input, output, {line, line + count});
    } else if (inner == 1) {
      count = 1;
      softmax_row(input + line * size, output + line * size, size, logarithm);
    } else {
      count = std::min(count, inner - line % inner);
      const int64_t start = line / inner * size * inner + line % inner;
      softmax_columns(input + start, output + start, size, inner, count, logarithm);
    }
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(softmax_lines);

constexpr int64_t kCostOfElement = 4;

}  // namespace

void softmax(const Softmax& problem, const float* input, float* output) {
  const int64_t lines = problem.outer * problem.inner;
  const int64_t group = problem.inner == 1 ? 1 : kMostLanes;  // keeps threads off each other's cache lines
  parallel_ranges(ceil_div(lines, group), kCostOfElement * group * problem.size,
                  [&](int64_t begin, int64_t end) {
                    HWY_DYNAMIC_DISPATCH(softmax_lines)(problem, input, output,
                                                        {begin * group, std::min(lines, end * group)});
                  });
}

void softmax(const Softmax& problem, const double* input, double* output) {
  const int64_t step = problem.inner;
  const int64_t span = problem.size * step;
  parallel_ranges(problem.outer * step, kCostOfElement * problem.size, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const double* x = input + line / step * span + line % step;
      double* y = output + (x - input);
      double highest = x[0];
      for (int64_t i = 0; i < span; i += step) highest = std::max(highest, x[i]);
      double peaks = 0;
      double rest = 0;
      for (int64_t i = 0; i < span; i += step) (x[i] == highest ? peaks : rest) += std::exp(x[i] - highest);
      const double sum = peaks + rest;
      const double log_sum = std::log1p(peaks - 1 + rest);
      for (int64_t i = 0; i < span; i += step) {
        y[i] = problem.logarithm ? x[i] - highest - log_sum : std::exp(x[i] - highest) / sum;
      }
    }
  });
}

}  // namespace onnxrun::kernels
#endif
