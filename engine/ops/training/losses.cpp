// NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss.
#include "ops/expansion.h"

namespace onnxrun {
namespace {

// Input 1 holds the right classes, and input 2 a weight for each class.
ValueId loss_of(OpContext& op, Expansion& e, ValueId log_probabilities) {
  enum Reduction : size_t { kMean, kSum, kNone };
  const size_t reduction = op.choice("reduction", {"mean", "sum", "none"});
  const DataType dtype = op.dtype(0);
  if (!Floats::has(dtype)) refuse_type(dtype);
  require(op.rank(0) >= 2, "the input must have a batch and classes, but has the shape {}", op.shape(0));
  Shape samples = op.shape(0);
  samples.erase(samples.begin() + 1);
  require(is_integer(op.dtype(1)) && op.shape(1) == samples,
          "the targets must be integers of the shape {}, but are {}", samples, op.type(1));
  if (op.has_input(2)) {
    require(op.shape(2) == Shape{op.shape(0)[1]}, "there are {} classes, but the weights are {}",
            op.shape(0)[1], op.type(2));
  }

  ValueId targets = e.cast(e.input(1), DataType::Int64);
  ValueId ignored = kNoValue;
  if (op.has_attribute("ignore_index"))
    ignored = e("Equal", {targets, e.constant(Tensor::scalar(op.attribute<int64_t>("ignore_index")))});
  const auto unless_ignored = [&](ValueId value, DataType type) {
    return ignored == kNoValue ? value : e("Where", {ignored, e.scalar(0, type), value});
  };
  targets = unless_ignored(targets, DataType::Int64);
  const ValueId picked = e("GatherElements", {log_probabilities, e("Unsqueeze", {targets, e.ints({1})})},
                           {{"axis", int64_t{1}}});
  const ValueId weights = op.has_input(2) ? e("Gather", {e.input(2), targets})
                                          : e("Expand", {e.scalar(1, dtype), e.ints(samples)});
  const ValueId losses = unless_ignored(e("Mul", {e("Neg", {e.reshape(picked, samples)}), weights}), dtype);

  const auto sum = [&](ValueId values) { return e("ReduceSum", {values}, {{"keepdims", int64_t{0}}}); };
  if (reduction == kNone) return losses;
  return reduction == kSum ? sum(losses) : e("Div", {sum(losses), sum(unless_ignored(weights, dtype))});
}

void negative_log_likelihood_loss(OpContext& op) {
  Expansion e(op);
  e.finish({loss_of(op, e, e.input(0))});
}

void softmax_cross_entropy_loss(OpContext& op) {
  Expansion e(op);
  const ValueId log_probabilities = e("LogSoftmax", {e.input(0)}, {{"axis", int64_t{1}}});
  e.finish({loss_of(op, e, log_probabilities), log_probabilities});
}

const OperatorRows kRows{
    {"NegativeLogLikelihoodLoss", 12, 3, negative_log_likelihood_loss, WidensHalves},
    {"SoftmaxCrossEntropyLoss", 12, 3, softmax_cross_entropy_loss, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
