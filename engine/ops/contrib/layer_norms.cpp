// Layer normalisations with what ONNX Runtime's optimiser puts before them.
#include "ops/contrib/shorthand.h"

namespace onnxrun {
namespace {

constexpr float kBertEpsilon = 1e-12F;

ValueId inverse_root_mean_square(Expansion& e, ValueId x, const Ints& axes, float epsilon) {
  const ValueId wide = e.cast(x, DataType::Float32);
  const ValueId mean = e("ReduceMean", {e("Mul", {wide, wide}), e.ints(axes)});
  return e("Reciprocal", {e("Sqrt", {e("Add", {mean, e.scalar(epsilon, DataType::Float32)})})});
}

void simplified_layer_norm(OpContext& op) {
  op.ignore("stash_type");  // the statistics are always at least float32
  const int64_t axis = op.axis(op.rank(0), -1);
  const float epsilon = op.attribute("epsilon", 1e-5F);
  Ints axes = iota(op.rank(0));
  axes.erase(axes.begin(), axes.begin() + axis);
  op.keep_wide(1);
  Expansion e(op);
  e.finish({e("RMSNormalization", {e.input(0), e.input(1)}, {{"axis", axis}, {"epsilon", epsilon}}),
            op.wants_output(1) ? inverse_root_mean_square(e, e.input(0), axes, epsilon) : kNoValue});
}

// The outputs are the result, the mean, the inverse deviation, and the sum that was normalised.
template <bool kCenters>
void skip_layer_norm(OpContext& op) {
  enum Input : size_t { kX, kSkip, kScale, kShift, kBias = kCenters ? 4 : 3 };
  const float epsilon = op.attribute("epsilon", kBertEpsilon);
  const bool wants_statistics = op.wants_output(1) || op.wants_output(2);
  op.keep_wide(1);
  op.keep_wide(2);
  Expansion e(op);
  // In this order both additions join the product that made x.
  const ValueId sum = e("Add", {plus(e, e.input(kX), e.input(kBias)), e.input(kSkip)});
  ValueIds outputs;
  if (kCenters) {
    outputs = e.with_outputs(wants_statistics ? 3 : 1, "LayerNormalization",
                             {sum, e.input(kScale), e.input(kShift)}, {{"epsilon", epsilon}});
  } else {
    outputs = {e("RMSNormalization", {sum, e.input(kScale)}, {{"epsilon", epsilon}})};
    if (wants_statistics) {
      const ValueId inverse = inverse_root_mean_square(e, sum, {-1}, epsilon);
      outputs.insert(outputs.end(), {e("ConstantOfShape", {e("Shape", {inverse})}), inverse});
    }
  }
  outputs.resize(3, kNoValue);
  outputs.push_back(sum);
  e.finish(outputs);
}

// The scale is as long as each of the groups that the last axis is cut into.
void gated_rms_norm(OpContext& op) {
  enum Input : size_t { kX, kScale, kGate };
  const bool by_sigmoid = op.choice("activation", {"silu", "swish", "sigmoid"}) == 2;
  require_rank(op, kScale, "the scale", 1);
  Expansion e(op);
  const ValueId groups = reshaped(e, e.input(kX), {-1, op.count(kScale)});
  const ValueId normal =
      e("RMSNormalization", {groups, e.input(kScale)}, {{"epsilon", op.attribute("epsilon", 1e-5F)}});
  e.finish({e("Mul", {e("Reshape", {normal, e("Shape", {e.input(kX)})}),
                      e(by_sigmoid ? "Sigmoid" : "Swish", {e.input(kGate)})})});
}

// The quantised form has a scale for each of the five weights after the mask, and then a zero point for each.
template <bool kQuantized>
void embed_layer_norm(OpContext& op) {
  enum Input : size_t {
    kIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kScale,
    kShift,
    kMask,
    kPositionIds
  };
  constexpr size_t kToScale = 6;
  constexpr size_t kToZeroPoint = 11;
  op.ignore("mask_index_type");
  require_rank(op, kIds, "input_ids", 2);
  require(op.has_input(kSegmentIds) == op.has_input(kSegments),
          "segment_ids and segment_embedding must be given together");
  const DataType result_type = kQuantized ? DataType::Float32 : op.dtype(kWords);
  Expansion e(op);
  const auto widened = [&](size_t index, ValueId value) {
    if (!kQuantized) return e.cast(value, DataType::Float32);
    return e("DequantizeLinear", {value, e.input(index + kToScale), e.input(index + kToZeroPoint)});
  };
  const auto rows = [&](size_t table, ValueId ids) {
    require_rank(op, table, "an embedding", 2);
    return widened(table, e("Gather", {e.input(table), ids}));
  };
  const ValueId positions = !kQuantized && op.has_input(kPositionIds)
                                ? e.input(kPositionIds)
                                : counting(e, size_along(e, e.input(kIds), 1));
  const ValueId words = rows(kWords, e.input(kIds));
  ValueId sum = e("Add", {words, rows(kPositions, positions)});
  if (op.has_input(kSegments)) sum = e("Add", {sum, rows(kSegments, e.input(kSegmentIds))});
  const ValueId normal =
      e("LayerNormalization", {sum, widened(kScale, e.input(kScale)), widened(kShift, e.input(kShift))},
        {{"epsilon", op.attribute("epsilon", kBertEpsilon)}});

  const ValueId ones = op.has_input(kMask) ? e("Equal", {e.input(kMask), e.scalar(1, op.dtype(kMask))})
                                           : e("Less", {e.input(kIds), e.input(kIds)});
  const ValueId lengths =
      e("ReduceSum", {e.cast(ones, DataType::Int32), e.ints({1})}, {{"keepdims", int64_t{0}}});
  e.finish({e.cast(normal, result_type), lengths, e.cast(sum, result_type)});
}

const OperatorRows kRows{
    {"SimplifiedLayerNormalization", 1, 2, simplified_layer_norm, WidensHalves, "ONNX Runtime's own"},
    {"com.microsoft.SkipLayerNormalization", 1, 5, skip_layer_norm<true>, WidensHalves},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, 4, skip_layer_norm<false>, WidensHalves},
    {"com.microsoft.GatedRMSNorm", 1, 3, gated_rms_norm, WidensHalves},
    {"com.microsoft.EmbedLayerNormalization", 1, 9, embed_layer_norm<false>},
    {"com.microsoft.QEmbedLayerNormalization", 1, 18, embed_layer_norm<true>},
};

}  // namespace
}  // namespace onnxrun
