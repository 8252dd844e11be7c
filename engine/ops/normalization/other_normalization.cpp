// Normalisations that are a reduction or a pool, followed by elementwise steps.
#include "ops/expansion.h"

namespace onnxrun {
namespace {

DataType float_type(const OpContext& op) {
  if (!Floats::has(op.dtype(0))) refuse_type(op.dtype(0));
  return op.dtype(0);
}

void lp_normalization(OpContext& op) {
  const auto p = op.attribute<int64_t>("p", 2);
  require(p == 1 || p == 2, "p is {}, but must be 1 or 2", p);
  Expansion e(op);
  const ValueId norm = e(p == 1 ? "ReduceL1" : "ReduceL2", {e.input(0), e.ints({op.axis(op.rank(0), -1)})});
  const ValueId is_zero = e("Equal", {norm, e.scalar(0, float_type(op))});
  e.finish({e("Div", {e.input(0), e("Where", {is_zero, e.scalar(1, op.dtype(0)), norm})})});
}

void mean_variance_normalization(OpContext& op) {
  Expansion e(op);
  const bool is_experimental = op.opset() < 9;
  const Ints usual = is_experimental && op.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  const ValueId axes = e.ints(normalize_axes(op.attribute("axes", usual), op.rank(0)));
  const ValueId centered = e("Sub", {e.input(0), e("ReduceMean", {e.input(0), axes})});
  if (is_experimental && !op.flag("normalize_variance", true)) return e.finish({centered});
  const ValueId deviation = e("Sqrt", {e("ReduceMean", {e("Mul", {centered, centered}), axes})});
  const ValueId epsilon = e.scalar(op.attribute("epsilon", 1e-9F), float_type(op));
  e.finish({e("Div", {centered, e("Add", {deviation, epsilon})})});
}

void local_response_normalization(OpContext& op) {
  const float alpha = op.attribute("alpha", 1e-4F);
  const float beta = op.attribute("beta", 0.75F);
  const float bias = op.attribute("bias", 1.0F);
  const int64_t size = op.attribute<int64_t>("size");
  const Shape& shape = op.shape(0);
  const DataType dtype = float_type(op);
  require(size > 0, "size is {}, but must be positive", size);
  require(op.rank(0) >= 2, "the input must have a batch and channels, but has the shape {}", shape);
  if (op.count(0) == 0) return op.view(shape);

  // The channels become the rows of an image, and are pooled.
  Expansion e(op);
  const ValueId x = e.input(0);
  const ValueId squares =
      e.reshape(e("Mul", {x, x}), {shape[0], 1, shape[1], element_count(shape, 2, op.rank(0))});
  const ValueId means = e("AveragePool", {squares},
                          {{"kernel_shape", Ints{size, 1}},
                           {"pads", Ints{(size - 1) / 2, 0, size / 2, 0}},
                           {"count_include_pad", int64_t{1}}});
  const ValueId base =
      e("Add", {e("Mul", {e.reshape(means, shape), e.scalar(alpha, dtype)}), e.scalar(bias, dtype)});
  // Nearly every model has the default, for which two square roots are far cheaper than a power.
  const ValueId divisor = beta == 0.75F ? e("Sqrt", {e("Mul", {base, e("Sqrt", {base})})})
                                        : e("Pow", {base, e.scalar(beta, dtype)});
  e.finish({e("Div", {x, divisor})});
}

const OperatorRows kRows{
    {"LpNormalization", 1, 1, lp_normalization, WidensHalves},
    {"MeanVarianceNormalization", 1, 1, mean_variance_normalization, WidensHalves},
    {"LRN", 1, 1, local_response_normalization, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
