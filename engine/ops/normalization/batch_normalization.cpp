// BatchNormalization.
#include <cmath>

#include "kernels/reduce/normalize.h"
#include "ops/expansion.h"
#include "ops/parameters.h"

namespace onnxrun {
namespace {

enum Input : size_t { kX, kScale, kBias, kMean, kVariance, kInputs };

// The inputs may be of three different types, so they are brought to one here rather than by WidensHalves.
void expand_in_type(OpContext& op, DataType dtype, bool training) {
  Expansion e(op);
  ValueIds inputs;
  for (size_t index = 0; index < kInputs; ++index) inputs.push_back(e.cast(e.input(index), dtype));
  Attributes attributes = op.node().attributes;
  attributes.set("training_mode", int64_t{training});
  ValueIds outputs =
      e.with_outputs(training ? op.output_count() : 1, "BatchNormalization", inputs, attributes);
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = e.cast(outputs[index], op.dtype(index == 0 ? kX : kMean));
  }
  e.finish(outputs);
}

// Normalises by the batch's own statistics, and moves the running ones toward them.
void expand_training(OpContext& op, int64_t parameter_axes, float epsilon, float momentum) {
  Expansion e(op);
  Ints axes = iota(op.rank(kX));
  axes.erase(axes.begin() + 1, axes.begin() + 1 + parameter_axes);
  const ValueId kept_mean = e("ReduceMean", {e.input(kX), e.ints(axes)});
  const ValueId centered = e("Sub", {e.input(kX), kept_mean});
  const ValueId mean = e.reshape(kept_mean, op.shape(kMean));
  const ValueId variance =
      e.reshape(e("ReduceMean", {e("Mul", {centered, centered}), e.ints(axes)}), op.shape(kVariance));
  const auto moved = [&](size_t running, ValueId current) {
    return e("Add", {e("Mul", {e.input(running), e.scalar(momentum, op.dtype(kX))}),
                     e("Mul", {current, e.scalar(1.0 - momentum, op.dtype(kX))})});
  };
  const ValueId y = e("BatchNormalization", {e.input(kX), e.input(kScale), e.input(kBias), mean, variance},
                      {{"epsilon", epsilon}, {"spatial", int64_t{parameter_axes == 1}}});
  ValueIds outputs{y, moved(kMean, mean), moved(kVariance, variance), mean, variance};
  outputs.resize(std::min(outputs.size(), op.output_count()));
  e.finish(outputs);
}

void batch_normalization(OpContext& op) {
  const auto parse = [&] {
    return BatchNormParameters{op.attribute("epsilon", 1e-5F), op.flag("spatial", true)};
  };
  const auto [epsilon, spatial] = op.parameters<BatchNormParameters>(parse);
  const float momentum = op.attribute("momentum", 0.9F);
  op.ignore("is_test");  // before opset 14, the outputs that are asked for tell the mode
  const bool training =
      op.flag("training_mode") || (op.opset() < 14 && (op.wants_output(1) || op.wants_output(2)));

  const Shape& shape = op.shape(kX);
  const int64_t rank = op.rank(kX);
  require(rank >= 1, "the input must have a batch dimension, but is a scalar");
  const int64_t parameter_axes = spatial ? std::min<int64_t>(1, rank - 1) : rank - 1;
  const kernels::ParameterLayout layout{element_count(shape, 1 + parameter_axes, rank),
                                        element_count(shape, 1, 1 + parameter_axes)};
  DataType dtype = DataType::Float32;
  for (size_t index = 0; index < kInputs; ++index) {
    if (!is_float(op.dtype(index))) refuse_type(op.dtype(index));
    if (op.dtype(index) == DataType::Float64) dtype = DataType::Float64;
    require(index == kX || op.count(index) == layout.count,
            "input {} has the shape {}, but the input {} needs {} values", index, op.shape(index), shape,
            layout.count);
  }
  for (size_t index = 0; index < kInputs; ++index) {
    if (op.dtype(index) != dtype) return expand_in_type(op, dtype, training);
  }
  if (training) return expand_training(op, parameter_axes, epsilon, momentum);

  op.output(op.type(kX));
  op.in_place(kX);
  Ints free_axes = iota(rank);
  free_axes.erase(free_axes.begin() + 1, free_axes.begin() + 1 + parameter_axes);
  op.divisible_along(free_axes, {kX});
  op.scratch(layout.count * size_of(dtype));
  op.run<Floats>(dtype, "normalize", [=, size = op.count(kX)]<class T>(const Buffers& io) {
    T* factors = reinterpret_cast<T*>(io.scratch);
    for (int64_t i = 0; i < layout.count; ++i)
      factors[i] = io.in<T>(kScale)[i] / std::sqrt(io.in<T>(kVariance)[i] + epsilon);
    kernels::normalize_channels(size, layout, io.in<T>(kX), io.in<T>(kMean), factors, io.in<T>(kBias),
                                io.out<T>());
  });
}

const OperatorRows kRows{{"BatchNormalization", 1, kInputs, batch_normalization}};

}  // namespace
}  // namespace onnxrun
