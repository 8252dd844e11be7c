// ONNX Runtime's forms of attention, in terms of the standard's.
#include <algorithm>
#include <limits>

#include "ops/contrib/shorthand.h"

namespace onnxrun {
namespace {

// What the forms have in common, once they have made Q, K and V.
struct Operands {
  ValueId q;
  ValueId k;
  ValueId v;
  ValueId past_key = kNoValue;
  ValueId past_value = kNoValue;
  ValueId bias = kNoValue;
  size_t mask;                 // the index of that input
  int64_t key_axis = 1;        // along which K has its keys
  bool has_more_keys = false;  // than there are queries, not counting the past
};

int64_t head_count(OpContext& op) {
  const auto heads = op.attribute<int64_t>("num_heads");
  require(heads > 0, "num_heads is {}, but must be positive", heads);
  return heads;
}

// Where a query may see a key, as bools that broadcast to [batch, heads, queries, keys].
ValueId visible_keys(OpContext& op, Expansion& e, const Operands& operands) {
  const size_t index = operands.mask;
  const ValueId mask = e.input(index);
  const int64_t rank = op.rank(index);
  require(is_integer(op.dtype(index)) && rank >= 1 && rank <= 3,
          "the mask must hold integers in 1 to 3 dimensions, but is {} in {}", op.dtype(index), rank);
  if (rank > 1) {
    const ValueId visible = e("Greater", {mask, e.scalar(0, op.dtype(index))});
    return unsqueezed(e, visible, rank == 2 ? Ints{1, 2} : Ints{1});
  }
  // Where each row of keys ends, and then perhaps where each starts.
  const int64_t batch = op.shape(0)[0];
  const int64_t count = op.count(index);
  require(count == batch || count == 2 * batch, "a mask of {} lengths does not fit a batch of {}", count,
          batch);
  ValueId keys = size_along(e, operands.k, operands.key_axis);
  if (operands.past_key != kNoValue) keys = e("Add", {keys, size_along(e, operands.past_key, 2)});
  const ValueId positions = counting(e, keys);
  const ValueId bounds = unsqueezed(e, e.cast(mask, DataType::Int64), {1, 2, 3});
  if (count == batch) return e("Less", {positions, bounds});
  const ValueIds halves = e.with_outputs(2, "Split", {bounds}, {{"num_outputs", int64_t{2}}});
  return e("And", {e("Less", {positions, halves[0]}), e("GreaterOrEqual", {positions, halves[1]})});
}

// A query sees the past and the keys up to its own index, but the last query sees all. So one query can
// attend to a cache that the model keeps outside the node.
ValueId causal_bias(Expansion& e, const Operands& operands) {
  const ValueId past =
      operands.past_key != kNoValue ? size_along(e, operands.past_key, 2) : e.scalar(0, DataType::Int64);
  const ValueId keys = counting(e, e("Add", {past, size_along(e, operands.k, operands.key_axis)}));
  const ValueId count = size_along(e, operands.q, 1);
  const ValueId queries = unsqueezed(e, counting(e, count), {1});
  const ValueId is_last = e("Equal", {queries, e("Sub", {count, e.scalar(1, DataType::Int64)})});
  const ValueId visible = e("Or", {e("LessOrEqual", {keys, e("Add", {past, queries})}), is_last});
  return e("Where", {visible, e.scalar(0, DataType::Float32),
                     e.scalar(-std::numeric_limits<double>::infinity(), DataType::Float32)});
}

// The first `count` outputs of the standard's Attention.
ValueIds attend(OpContext& op, Expansion& e, const Operands& operands, size_t count) {
  const int64_t heads = head_count(op);
  const float filler = op.attribute("mask_filter_value", -10000.0F);
  ValueId bias = operands.bias;
  if (op.has_input(operands.mask)) {
    const ValueId padding = e("Where", {visible_keys(op, e, operands), e.scalar(0, DataType::Float32),
                                        e.scalar(filler, DataType::Float32)});
    bias = plus(e, padding, bias);
  }
  const bool is_causal = op.flag("unidirectional");
  if (is_causal && operands.has_more_keys) bias = plus(e, causal_bias(e, operands), bias);
  Attributes attributes{{"q_num_heads", heads},
                        {"kv_num_heads", heads},
                        {"is_causal", int64_t{is_causal && !operands.has_more_keys}},
                        {"qk_matmul_output_mode", int64_t{2}}};
  if (const float scale = op.attribute("scale", 0.0F); scale != 0) attributes.set("scale", scale);
  return e.with_outputs(count, "Attention",
                        {operands.q, operands.k, operands.v, bias, operands.past_key, operands.past_value},
                        attributes);
}

// Cuts `value` along its last axis as the weights' columns are cut into those of Q, K and V.
ValueIds split_in_three(OpContext& op, Expansion& e, ValueId value) {
  require_rank(op, 1, "the weights", 2);
  const int64_t width = op.shape(1)[1];
  const Ints widths = op.attribute("qkv_hidden_sizes", Ints(3, width / 3));
  require(widths.size() == 3 && checked_add(checked_add(widths[0], widths[1]), widths[2]) == width,
          "weights of {} columns do not split into Q, K and V of {}", width, widths);
  if (value == kNoValue) return ValueIds(3, kNoValue);
  return e.with_outputs(3, "Split", {value, e.ints(widths)}, {{"axis", int64_t{-1}}});
}

// Keys and values are cached in one tensor, along its first axis.
void attend_to_projections(OpContext& op, Expansion& e, const ValueIds& parts, size_t mask, size_t past,
                           ValueId bias) {
  require(!op.flag("do_rotary"), "do_rotary is for ONNX Runtime on a GPU; export the model for a CPU");
  require(!op.flag("past_present_share_buffer"), "a cache that shares its buffer is not supported");
  op.ignore("rotary_embedding_dim");
  require_rank(op, 0, "the input", 3);
  Operands operands{.q = parts[0], .k = parts[1], .v = parts[2], .bias = bias, .mask = mask};
  if (op.has_input(past)) {
    require_rank(op, past, "the past", 5);
    operands.past_key = e("Gather", {e.input(past), e.scalar(0, DataType::Int64)});
    operands.past_value = e("Gather", {e.input(past), e.scalar(1, DataType::Int64)});
  }
  if (!op.wants_output(1)) return e.finish(attend(op, e, operands, 1));
  const ValueIds outputs = attend(op, e, operands, 3);
  e.finish({outputs[0], e("Concat", {unsqueezed(e, outputs[1], {0}), unsqueezed(e, outputs[2], {0})},
                          {{"axis", int64_t{0}}})});
}

void attention(OpContext& op) {
  enum Input : size_t { kX, kWeights, kBias, kMask, kPast, kScoreBias };
  Expansion e(op);
  // As three products, each of which gives contiguous heads.
  ValueIds projections = split_in_three(op, e, e.input(kWeights));
  const ValueIds biases = split_in_three(op, e, e.input(kBias));
  for (size_t i = 0; i < projections.size(); ++i)
    projections[i] = plus(e, e("MatMul", {e.input(kX), projections[i]}), biases[i]);
  attend_to_projections(op, e, projections, kMask, kPast, e.input(kScoreBias));
}

void quantized_attention(OpContext& op) {
  enum Input : size_t { kX, kWeights, kBias, kXScale, kWeightScale, kMask, kXZero, kWeightZero, kPast };
  Expansion e(op);
  const ValueId sums =
      e("MatMulInteger", {e.input(kX), e.input(kWeights), e.input(kXZero), e.input(kWeightZero)});
  const ValueId wide = e.cast(sums, DataType::Float32);
  const ValueId scaled = e("Mul", {wide, e("Mul", {e.input(kXScale), e.input(kWeightScale)})});
  attend_to_projections(op, e, split_in_three(op, e, plus(e, scaled, e.input(kBias))), kMask, kPast,
                        kNoValue);
}

void multi_head_attention(OpContext& op) {
  enum Input : size_t { kQ, kK, kV, kBias, kMask, kScoreBias, kPastKey, kPastValue, kPastLength, kBeams };
  require(!op.has_input(kPastLength) && !op.has_input(kBeams),
          "a cache that shares its buffer is not supported");
  require(op.has_input(kK) && op.has_input(kV),
          "packed Q, K and V are for ONNX Runtime on a GPU; export the model for a CPU");
  require_rank(op, kQ, "the query", 3);
  // Keys and values of 4 dimensions come from a cache, and have their bias already.
  const bool is_cached = op.rank(kK) == 4;
  Expansion e(op);
  Operands operands{e.input(kQ),         e.input(kK),         e.input(kV), e.input(kPastKey),
                    e.input(kPastValue), e.input(kScoreBias), kMask,       is_cached ? 2 : 1};
  if (!is_cached) require_rank(op, kK, "the key", 3);
  operands.has_more_keys = op.flag("unidirectional") && op.shape(kK)[operands.key_axis] > op.shape(kQ)[1];
  if (op.has_input(kBias)) {
    require_rank(op, kBias, "the bias", 1);
    const int64_t width = op.shape(kQ)[2];
    operands.q = e("Add", {operands.q, sliced(e, e.input(kBias), 0, {0, width})});
    if (!is_cached) {
      operands.k = e("Add", {operands.k, sliced(e, e.input(kBias), 0, {width, 2 * width})});
      operands.v = e("Add", {operands.v, sliced(e, e.input(kBias), 0, {2 * width, INT64_MAX})});
    }
  }
  size_t count = std::min<size_t>(op.output_count(), 4);
  while (count > 1 && !op.wants_output(count - 1)) --count;
  e.finish(attend(op, e, operands, count));
}

constexpr std::string_view kNoSharedBuffer = "no cache in a shared buffer";

const OperatorRows kRows{
    {"com.microsoft.Attention", 1, 7, attention, WidensHalves, kNoSharedBuffer},
    {"com.microsoft.QAttention", 1, 9, quantized_attention, WidensHalves, kNoSharedBuffer},
    {"com.microsoft.MultiHeadAttention", 1, 10, multi_head_attention, WidensHalves, kNoSharedBuffer},
};

}  // namespace
}  // namespace onnxrun
