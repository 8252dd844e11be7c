// CumSum, CumProd and LogCumSumExp.
#include <array>
#include <cmath>
#include <numbers>

#include "core/convert.h"
#include "kernels/reduce/fold.h"
#include "ops/op.h"
#include "ops/reduce/lines.h"

namespace onnxrun {
namespace {

using kernels::Fold;

template <Fold kFold, class T>
void accumulate(const T* x, T* y, const Lines& lines, bool exclusive, bool reverse) {
  using Total = kernels::Total<T>;
  lines.for_each_bundle([&](int64_t line, int64_t width) {
    std::array<Total, Lines::kBundle> totals;
    std::fill_n(totals.begin(), width, kernels::empty_total<kFold, T>());
    int64_t at = lines.start(line) + (reverse ? (lines.length - 1) * lines.inner : 0);
    for (int64_t left = lines.length; left > 0; --left, at += reverse ? -lines.inner : lines.inner) {
      for (int64_t i = 0; i < width; ++i) {
        const Total before = totals[i];
        totals[i] = kernels::fold_one<kFold, Total>(before, x[at + i]);
        y[at + i] = static_cast<T>(exclusive ? before : totals[i]);
      }
    }
  });
}

template <Fold kFold>
void cumulative(OpContext& op) {
  const bool exclusive = op.flag("exclusive");
  const bool reverse = op.flag("reverse");
  const DataType axis_type = op.dtype(1);
  require(is_integer(axis_type) && op.count(1) == 1, "the axis must be a single integer, but is {}",
          op.type(1));
  if (op.is_constant(1)) normalize_axis(op.int_scalar(1), op.rank(0));
  op.output(op.type(0));
  op.in_place(0);
  op.run<Types<float, double, int32_t, int64_t, uint32_t, uint64_t>>(
      op.dtype(0), "cumulative", [=, shape = op.shape(0)]<class T>(const Buffers& io) {
        int64_t axis = 0;
        convert(io.in(1), axis_type, &axis, DataType::Int64, 1);
        const int64_t rank = std::ssize(shape);
        if (axis < -rank || axis >= rank) fail(Fault::Run, "axis {} is out of range for rank {}", axis, rank);
        accumulate<kFold>(io.in<T>(0), io.out<T>(), Lines(shape, normalize_axis(axis, rank)), exclusive,
                          reverse);
      });
}

// log(e^a + e^b), without overflow.
double log_of_sum(double a, double b) {
  if (a == b) return a + std::numbers::ln2;  // equal infinities have no difference
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

void log_cumulative_sum_exp(OpContext& op) {
  const Lines lines(op.shape(0), op.axis(op.rank(0), 0));
  op.output(op.type(0));
  op.in_place(0);
  op.run<Floats>(op.dtype(0), "cumulative", [lines]<class T>(const Buffers& io) {
    lines.for_each_bundle([&](int64_t line, int64_t width) {
      std::array<double, Lines::kBundle> totals;
      totals.fill(-INFINITY);
      for (int64_t step = 0, at = lines.start(line); step < lines.length; ++step, at += lines.inner) {
        for (int64_t i = 0; i < width; ++i) {
          totals[i] = log_of_sum(totals[i], io.in<T>(0)[at + i]);
          io.out<T>()[at + i] = static_cast<T>(totals[i]);
        }
      }
    });
  });
}

const OperatorRows kRows{
    {"LogCumSumExp", 29, 1, log_cumulative_sum_exp, WidensHalves},
    {"CumProd", 26, 2, cumulative<Fold::Product>, WidensHalves},
    {"CumSum", 11, 2, cumulative<Fold::Sum>, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
