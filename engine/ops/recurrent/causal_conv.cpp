// CausalConvWithState: a depthwise convolution over time that carries its last samples to the next call.
#include "core/limits.h"
#include "ops/expansion.h"

namespace onnxrun {
namespace {

enum Input : size_t { kSamples, kWeights, kBias, kPast };

void causal_conv_with_state(OpContext& op) {
  const bool activates = op.choice("activation", {"none", "silu", "swish"}) != 0;
  const auto dilation = op.attribute<int64_t>("dilation", 1);
  const DataType dtype = op.common_dtype();
  const Shape& shape = op.shape(kSamples);
  const Shape& weights = op.shape(kWeights);
  require(shape.size() == 3, "the input must be [batch, channels, length], but is {}", shape);
  require(weights.size() == 3 && weights[0] == shape[1] && weights[1] == 1 && weights[2] > 0,
          "the weights must be [{}, 1, kernel size], but are {}", shape[1], weights);
  require(dilation > 0 && dilation <= limits::kElements, "a dilation of {} is out of range", dilation);
  const Shape state{shape[0], shape[1], checked_mul(weights[2] - 1, dilation)};
  if (op.has_input(kPast))
    require(op.shape(kPast) == state, "past_state must be {}, but is {}", state, op.shape(kPast));

  Expansion e(op);
  const ValueId past =
      op.has_input(kPast) ? e.input(kPast) : e("Expand", {e.scalar(0, dtype), e.ints(state)});
  if (shape[2] == 0) return e.finish({e("Identity", {e.input(kSamples)}), e("Identity", {past})});
  const ValueId history = e("Concat", {past, e.input(kSamples)}, {{"axis", int64_t{2}}});
  const ValueId sums = e("Conv", {history, e.input(kWeights), e.input(kBias)},
                         {{"group", shape[1]}, {"dilations", Ints{dilation}}});
  e.finish({activates ? e("Swish", {sums}) : sums,
            e("Slice", {history, e.ints({shape[2]}), e.ints({INT64_MAX}), e.ints({2})})});
}

const OperatorRows kRows{{"CausalConvWithState", 27, 4, causal_conv_with_state, WidensHalves}};

}  // namespace
}  // namespace onnxrun
