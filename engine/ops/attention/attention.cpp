// The standard's Attention, as FusedAttention where no score is needed afterwards and as plain nodes
// elsewhere. Query heads that share a key head get an axis of their own, along which keys and values
// broadcast.
#include <cmath>
#include <limits>

#include "core/limits.h"
#include "ops/expansion.h"
#include "ops/parameters.h"

namespace onnxrun::standard_attention {
namespace {

enum Input : size_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };
enum Output : size_t { kY, kPresentKey, kPresentValue, kScores };

// Q, K or V: [batch, heads, length, size], or [batch, length, heads * size] if interleaved.
struct Heads {
  ValueId value;
  bool interleaved;
  int64_t batch;
  int64_t count;
  int64_t length;
  int64_t size;

  // Reshaped by `grouped`, and then transposed by `order`, it is [batch, groups, count / groups, length,
  // size].
  Shape grouped(int64_t groups) const {
    return interleaved ? Shape{batch, length, groups, count / groups, size}
                       : Shape{batch, groups, count / groups, length, size};
  }
  Ints order() const { return interleaved ? Ints{0, 2, 3, 1, 4} : iota(5); }
  Ints flipped_order() const { return permute(order(), {0, 1, 2, 4, 3}); }
};

class Builder {
 public:
  explicit Builder(OpContext& op)
      : op_(op),
        e_(op),
        dtype_(op.common_dtype(kQ, kV)),
        q_(read(kQ, "q_num_heads")),
        k_(read(kK, "kv_num_heads")),
        v_(read(kV, "kv_num_heads")) {}

  void build();

 private:
  Heads read(size_t index, std::string_view count_name);
  void extend(Heads& heads, size_t past);
  ValueId bias_of(ValueId allowed);
  ValueId positions(int64_t first, int64_t count);
  ValueId given_mask();
  int64_t window_size(std::string_view name);
  ValueId mask(bool causal, int64_t past_length);
  ValueId weights_of(ValueId scores, bool wide, bool masked);
  ValueId minus_infinity() { return e_.scalar(-std::numeric_limits<double>::infinity(), dtype_); }
  ValueId grouped(const Heads& heads) { return e_.reshape(heads.value, heads.grouped(k_.count)); }

  OpContext& op_;
  Expansion e_;
  DataType dtype_;
  Heads q_;
  Heads k_;
  Heads v_;
};

Heads Builder::read(size_t index, std::string_view count_name) {
  const Shape& shape = op_.shape(index);
  const auto count = op_.attribute<int64_t>(count_name, 0);
  if (!Floats::has(op_.dtype(index))) refuse_type(op_.dtype(index));
  if (shape.size() == 4) return {e_.input(index), false, shape[0], shape[1], shape[2], shape[3]};
  require(shape.size() == 3, "input {} must have 3 or 4 dimensions, but has the shape {}", index, shape);
  require(count > 0 && shape[2] % count == 0, "{} is {}, which does not divide the last dimension of {}",
          count_name, count, shape);
  return {e_.input(index), true, shape[0], count, shape[1], shape[2] / count};
}

// Gives keys or values the layout of the cache, and puts the cache before them.
void Builder::extend(Heads& heads, size_t past) {
  if (heads.interleaved) {
    heads.value = e_.transpose(e_.reshape(heads.value, {heads.batch, heads.length, heads.count, heads.size}),
                               {0, 2, 1, 3});
    heads.interleaved = false;
  }
  if (!op_.has_input(past)) return;
  const Shape& shape = op_.shape(past);
  require(shape.size() == 4 && shape == Shape{heads.batch, heads.count, shape[2], heads.size},
          "the cache must be [{}, {}, any length, {}], but is {}", heads.batch, heads.count, heads.size,
          shape);
  heads.value = e_("Concat", {e_.input(past), heads.value}, {{"axis", int64_t{2}}});
  heads.length += shape[2];
}

ValueId Builder::bias_of(ValueId allowed) {
  return e_("Where", {allowed, e_.scalar(0, dtype_), minus_infinity()});
}

ValueId Builder::positions(int64_t first, int64_t count) {
  const auto number = [&](int64_t value) { return e_.constant(Tensor::scalar(value)); };
  return e_("Range", {number(first), number(first + count), number(1)});
}

// As a bias with the five axes of the scores. Keys beyond the end of a short mask are masked out.
ValueId Builder::given_mask() {
  Shape shape = op_.shape(kMask);
  const bool broadcasts = shape.empty() || (shape.back() == 1 && op_.opset() < 24);
  const int64_t covered = broadcasts ? k_.length : shape.back();
  require(shape.size() <= 4, "the mask must have at most 4 dimensions, but has the shape {}", shape);
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  const Shape scores{q_.batch, q_.count, q_.length, std::min(covered, k_.length)};
  require(covered <= k_.length && broadcast(shape, scores) == scores,
          "the mask, {}, does not fit scores of [{}, {}, {}, {}]", op_.shape(kMask), q_.batch, q_.count,
          q_.length, k_.length);
  const int64_t groups = shape[1] == 1 ? 1 : k_.count;
  ValueId bias =
      op_.dtype(kMask) == DataType::Bool ? bias_of(e_.input(kMask)) : e_.cast(e_.input(kMask), dtype_);
  bias = e_.reshape(bias, {shape[0], groups, shape[1] / groups, shape[2], shape[3]});
  if (covered == k_.length) return bias;
  return e_("Pad", {bias, e_.ints({0, k_.length - covered}), minus_infinity(), e_.ints({-1})});
}

// How many keys a query sees on one side of its own position, or -1 for all.
int64_t Builder::window_size(std::string_view name) {
  const auto size = op_.attribute<int64_t>(name, -1);
  require(size >= -1, "{} is {}, but must be at least -1", name, size);
  return size < limits::kElements ? size : -1;
}

// The sum of all that is added to the scores, or kNoValue.
ValueId Builder::mask(bool causal, int64_t past_length) {
  const int64_t left = window_size("left_window_size");
  const int64_t right = window_size("right_window_size");
  const ValueId keys = positions(0, k_.length);
  ValueId allowed = kNoValue;
  const auto allow_only = [&](ValueId some) {
    allowed = allowed == kNoValue ? some : e_("And", {allowed, some});
  };

  ValueId lengths = kNoValue;
  if (op_.has_input(kLengths)) {
    require(op_.type(kLengths) == TensorType{DataType::Int64, {q_.batch}},
            "nonpad_kv_seqlen must be int64[{}], but is {}", q_.batch, op_.type(kLengths));
    require(!op_.has_input(kPastKey), "nonpad_kv_seqlen and past_key cannot be used together");
    lengths = e_.reshape(e_.input(kLengths), {q_.batch, 1, 1, 1, 1});
    allow_only(e_("Less", {keys, lengths}));
  }
  // The key at a distance from each query. Queries follow the cache, or are the last of the valid keys.
  const auto key_at = [&](int64_t distance) {
    const int64_t first = distance + (lengths == kNoValue ? past_length : -q_.length);
    const ValueId column = e_.reshape(positions(first, q_.length), {q_.length, 1});
    return lengths == kNoValue ? column : e_("Add", {lengths, column});
  };
  if (left >= 0) allow_only(e_("GreaterOrEqual", {keys, key_at(-left)}));
  if (causal || right >= 0) allow_only(e_("LessOrEqual", {keys, key_at(causal ? 0 : right)}));

  const ValueId given = op_.has_input(kMask) ? given_mask() : kNoValue;
  if (allowed == kNoValue) return given;
  return given == kNoValue ? bias_of(allowed) : e_("Add", {given, bias_of(allowed)});
}

ValueId Builder::weights_of(ValueId scores, bool wide, bool masked) {
  const ValueId weights =
      wide ? e_.cast(e_("Softmax", {e_.cast(scores, DataType::Float64)}), dtype_) : e_("Softmax", {scores});
  if (!masked) return weights;
  const ValueId sees_nothing = e_("Equal", {e_("ReduceMax", {scores, e_.ints({-1})}), minus_infinity()});
  return e_("Where", {sees_nothing, e_.scalar(0, dtype_), weights});
}

void Builder::build() {
  const double default_scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(q_.size, 1)));
  const double scale = op_.has_attribute("scale") ? op_.attribute<float>("scale") : default_scale;
  const float softcap = op_.attribute("softcap", 0.0F);
  const auto stage = op_.attribute<int64_t>("qk_matmul_output_mode", 0);
  const bool wide_softmax =
      op_.attribute<int64_t>("softmax_precision", 0) == static_cast<int64_t>(DataType::Float64);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode is {}, but must be from 0 to 3", stage);
  require(op_.has_input(kPastKey) == op_.has_input(kPastValue),
          "past_key and past_value must be given together");

  const int64_t new_length = k_.length;
  if (op_.has_input(kPastKey) || op_.wants_output(kPresentKey)) extend(k_, kPastKey);
  if (op_.has_input(kPastValue) || op_.wants_output(kPresentValue)) extend(v_, kPastValue);
  require(q_.batch == k_.batch && k_.batch == v_.batch && k_.count == v_.count && k_.count > 0 &&
              q_.count % k_.count == 0 && q_.size == k_.size && k_.length == v_.length,
          "Q, K and V do not fit together: they are {}, {} and {}, with {}, {} and {} heads", op_.shape(kQ),
          op_.shape(kK), op_.shape(kV), q_.count, k_.count, v_.count);
  ValueIds outputs{kNoValue, k_.value, v_.value, kNoValue};
  const ValueId bias = mask(op_.flag("is_causal"), k_.length - new_length);
  const ValueId v = op_.dtype(kV) == dtype_ ? grouped(v_) : e_.cast(grouped(v_), dtype_);

  if (dtype_ == DataType::Float32 && softcap <= 0 && !wide_softmax && !op_.wants_output(kScores)) {
    const AttentionParameters attention{.scale = static_cast<float>(scale),
                                        .zero_masked_rows = true,
                                        .layouts = {q_.order(), k_.flipped_order(), v_.order()},
                                        .output_layout = q_.order()};
    outputs[kY] = e_.with_parameters("FusedAttention", {grouped(q_), grouped(k_), v, bias}, attention);
  } else {
    const ValueId q = e_("Mul", {e_.transpose(grouped(q_), q_.order()), e_.scalar(scale, dtype_)});
    ValueId scores = e_("MatMul", {q, e_.transpose(grouped(k_), k_.flipped_order())});
    ValueIds stages{scores};
    if (softcap > 0) {
      const ValueId cap = e_.scalar(softcap, dtype_);
      scores = e_("Mul", {e_("Tanh", {e_("Div", {scores, cap})}), cap});
    }
    stages.push_back(scores);
    if (bias != kNoValue) scores = e_("Add", {scores, bias});
    stages.push_back(scores);
    scores = weights_of(scores, wide_softmax, bias != kNoValue);
    stages.push_back(scores);
    outputs[kScores] = e_.reshape(stages[stage], {q_.batch, q_.count, q_.length, k_.length});
    outputs[kY] =
        e_.transpose(e_("MatMul", {scores, e_.transpose(v, v_.order())}), inverse_permutation(q_.order()));
  }
  outputs[kY] =
      e_.reshape(outputs[kY], q_.interleaved ? Shape{q_.batch, q_.length, checked_mul(q_.count, v_.size)}
                                             : Shape{q_.batch, q_.count, q_.length, v_.size});
  outputs.resize(std::min(outputs.size(), op_.output_count()));
  e_.finish(outputs);
}

void attention(OpContext& op) { Builder(op).build(); }

const OperatorRows kRows{{"Attention", 23, 7, attention, WidensHalves}};

}  // namespace
}  // namespace onnxrun::standard_attention
