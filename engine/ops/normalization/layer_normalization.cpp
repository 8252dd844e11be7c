// Normalisation of runs of adjacent elements: by layer, root mean square, instance and group.
#include "kernels/reduce/normalize.h"
#include "ops/expansion.h"
#include "ops/parameters.h"

namespace onnxrun {
namespace {

// Inputs 1 and 2 are the scale and the bias, and outputs 1 and 2 the statistics.
void run_rows(OpContext& op, const kernels::RowNormalization& problem) {
  op.in_place(0);
  op.run<Floats>(op.common_dtype(), "normalize", [=]<class T>(const Buffers& io) {
    kernels::normalize_rows(problem, io.in<T>(0), io.in<T>(1), io.in<T>(2), io.out<T>(), io.out<float>(1),
                            io.out<float>(2));
  });
}

// Leaves the scale, the bias and the type of the statistics to other nodes.
void expand_layer(OpContext& op, DataType statistics_type) {
  Expansion e(op);
  Attributes attributes = op.node().attributes;
  attributes.erase("stash_type");
  ValueIds outputs =
      e.with_outputs(op.output_count(), op.node().op, {e.input(0), e.scalar(1, op.dtype(0))}, attributes);
  if (op.dtype(1) != op.dtype(0)) outputs[0] = e.cast(outputs[0], op.dtype(1));
  outputs[0] = e("Mul", {outputs[0], e.input(1)});
  if (op.has_input(2)) outputs[0] = e("Add", {outputs[0], e.input(2)});
  for (size_t index = 1; index < outputs.size(); ++index)
    outputs[index] = e.cast(outputs[index], statistics_type);
  e.finish(outputs);
}

template <bool kCenters>
void layer_normalization(OpContext& op) {
  const Shape& shape = op.shape(0);
  const int64_t rank = op.rank(0);
  const auto parse = [&] {
    const auto stash_type = op.attribute<int64_t>("stash_type", 1);
    return NormalizationParameters{op.axis(rank, -1), op.attribute("epsilon", 1e-5F),
                                   stash_type == 0 ? DataType::Float32 : data_type_from_onnx(stash_type)};
  };
  const auto [axis, epsilon, statistics_type] = op.parameters<NormalizationParameters>(parse);
  const int64_t size = element_count(shape, axis, rank);

  bool per_element = true;
  for (const size_t index : {1, 2}) {
    if (index == 2 && !op.has_input(2)) break;
    if (!Floats::has(op.dtype(index))) refuse_type(op.dtype(index));
    const Shape& own = op.shape(index);
    require(op.rank(index) <= rank && broadcast(shape, own) == shape,
            "the {}, {}, does not broadcast to the input, {}", index == 1 ? "scale" : "bias", own, shape);
    const int64_t own_axis = std::max<int64_t>(op.rank(index) - (rank - axis), 0);
    per_element = per_element && op.count(index) == size && element_count(own, 0, own_axis) == 1;
  }
  op.keep_wide(1);
  op.keep_wide(2);
  const bool uniform = op.count(1) == 1 && !op.has_input(2);
  const bool wants_statistics = op.wants_output(1) || op.wants_output(2);
  if (!(per_element || uniform) || op.dtype(1) != op.dtype(0) ||
      (wants_statistics && statistics_type != DataType::Float32)) {
    return expand_layer(op, statistics_type);
  }

  op.output(op.type(0));
  if (kCenters) {
    Shape statistics_shape(shape.begin(), shape.begin() + axis);
    statistics_shape.resize(rank, 1);
    op.output(DataType::Float32, statistics_shape);
    op.output(DataType::Float32, statistics_shape);
  }
  if (!wants_statistics) op.divisible_along(iota(axis), {0});
  run_rows(op, {element_count(shape, 0, axis), size, epsilon, kCenters,
                per_element ? kernels::ParameterLayout{1, size} : kernels::ParameterLayout{size, 1}});
}

int64_t channel_count(const OpContext& op) {
  require(op.rank(0) >= 2, "the input must have a batch and channels, but has the shape {}", op.shape(0));
  return op.shape(0)[1];
}

// `parameters` is how many scales and biases there are: one for each channel, or one for each group.
void normalize_groups(OpContext& op, int64_t groups, int64_t parameters) {
  const float epsilon = op.attribute("epsilon", 1e-5F);
  require(op.count(1) == parameters && op.count(2) == parameters,
          "the scale and the bias must have {} values each, but have the shapes {} and {}", parameters,
          op.shape(1), op.shape(2));
  op.output(op.type(0));
  op.divisible_along({0}, {0});
  if (op.count(0) == 0) return;
  const int64_t frame = element_count(op.shape(0), 1, op.rank(0));
  run_rows(op, {op.shape(0)[0] * groups, frame / groups, epsilon, true, {frame / parameters, parameters}});
}

void instance_normalization(OpContext& op) { normalize_groups(op, channel_count(op), channel_count(op)); }

void group_normalization(OpContext& op) {
  op.ignore("stash_type");  // the statistics are always at least float32
  const int64_t groups = op.attribute<int64_t>("num_groups");
  const int64_t channels = channel_count(op);
  require(groups > 0 && channels % groups == 0, "{} channels do not divide into {} groups", channels, groups);
  normalize_groups(op, groups, op.opset() < 21 && op.count(1) != channels ? groups : channels);
}

const OperatorRows kRows{
    {"LayerNormalization", 1, 3, layer_normalization<true>, WidensHalves,
     "standard from opset 17; ONNX Runtime's optimiser writes it in any"},
    {"RMSNormalization", 23, 2, layer_normalization<false>, WidensHalves},
    {"InstanceNormalization", 1, 3, instance_normalization, WidensHalves},
    {"GroupNormalization", 18, 3, group_normalization, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
