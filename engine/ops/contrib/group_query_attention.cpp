// GroupQueryAttention: the attention of a decoder, with its cache and its rotary embedding. How many tokens
// each entry of the batch has is data, so this is one kernel. Query heads read the key head that they share
// in the cache.
#include <algorithm>
#include <cmath>

#include "core/system/threads.h"
#include "kernels/attention/attention.h"
#include "ops/attention/rotate.h"
#include "ops/op.h"

namespace onnxrun::grouped_queries {
namespace {

enum Input : size_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastKeys,
  kTotal,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};
enum Output : size_t { kResult, kPresentKey, kPresentValue };

// The heads of Q, K or V, which lie side by side in the rows of an input.
struct Source {
  size_t input = kQuery;
  int64_t first = 0;
  int64_t stride = 0;
};

// One entry of the batch.
struct Entry {
  int64_t index;
  int64_t keys;         // in the cache after this step
  int64_t first_query;  // its position among them
};

class GroupedAttention {
 public:
  explicit GroupedAttention(OpContext& op);

  Shape result_shape() const { return {batch_, length_, heads_ * size_}; }
  Shape cache_shape() const { return {batch_, key_heads_, capacity_, size_}; }
  double flops() const { return 4.0 * batch_ * heads_ * length_ * total_ * size_; }
  size_t scratch_bytes() const;
  void operator()(const Buffers& io) const;

 private:
  void read_projections(const OpContext& op);
  void read_cache(const OpContext& op);
  void read_rotation(const OpContext& op);
  void read_score_terms(const OpContext& op);

  Entry entry(const Buffers& io, int64_t index) const;
  int64_t position_of(const Buffers& io, const Entry& entry, int64_t token) const;
  void copy_head(const Buffers& io, const Entry& entry, const Source& source, int64_t head, int64_t tokens,
                 bool rotates, float* target) const;
  void extend(const Buffers& io, const Entry& entry, int64_t head, bool is_key, float* cache) const;
  kernels::Attention problem(int64_t keys) const;

  // In floats. The scratch holds one entry's queries, any cache that is no output, and the kernel's own.
  int64_t query_floats() const { return round_up(heads_ * length_ * size_, kAlignment); }
  int64_t spare_floats() const {
    return has_caches_ ? 0 : round_up(key_heads_ * capacity_ * size_, kAlignment);
  }

  int64_t heads_;
  int64_t key_heads_;
  int64_t window_;
  float scale_;
  float softcap_;
  bool is_causal_;
  bool is_smooth_;
  bool is_interleaved_;
  bool has_caches_;

  int64_t batch_ = 0;
  int64_t length_ = 0;
  int64_t new_keys_ = 0;  // the length, or 0 for a layer that reads another's cache
  int64_t size_ = 0;
  int64_t past_ = 0;
  int64_t total_ = 0;
  int64_t capacity_ = 0;
  int64_t pairs_ = 0;
  int64_t positions_ = 0;  // that have angles
  int64_t position_stride_ = 0;
  Ints bias_strides_{0, 0, 0, 0};
  Source q_;
  Source k_;
  Source v_;
};

GroupedAttention::GroupedAttention(OpContext& op)
    : heads_(op.attribute<int64_t>("num_heads")),
      key_heads_(op.attribute<int64_t>("kv_num_heads")),
      window_(op.attribute<int64_t>("local_window_size", -1)),
      scale_(op.attribute("scale", 0.0F)),
      softcap_(op.attribute("softcap", 0.0F)),
      is_causal_(op.flag("causal", true)),
      is_smooth_(op.attribute<int64_t>("smooth_softmax", 0) == 1),
      is_interleaved_(op.flag("rotary_interleaved")),
      has_caches_(op.wants_output(kPresentKey) && op.wants_output(kPresentValue)) {
  require(heads_ > 0 && key_heads_ > 0 && heads_ % key_heads_ == 0,
          "num_heads is {}, which is no positive multiple of kv_num_heads, {}", heads_, key_heads_);
  require(window_ == -1 || (window_ > 0 && is_causal_),
          "local_window_size is {}, but must be -1, or positive in causal attention", window_);
  for (const size_t index : {kQuery, kKey, kValue, kPastKey, kPastValue, kCos, kSin, kBias, kSinks}) {
    if (op.has_input(index) && op.dtype(index) != DataType::Float32) refuse_type(op.dtype(index));
  }
  read_projections(op);
  read_cache(op);
  if (op.flag("do_rotary")) read_rotation(op);
  read_score_terms(op);
  if (scale_ == 0) scale_ = 1 / std::sqrt(static_cast<float>(size_));
}

void GroupedAttention::read_projections(const OpContext& op) {
  const Shape& query = op.shape(kQuery);
  const bool is_packed = !op.has_input(kKey);
  const int64_t count = is_packed ? checked_add(heads_, checked_mul(2, key_heads_)) : heads_;
  require(query.size() == 3 && query[2] > 0 && query[2] % count == 0,
          "the query must be [batch, length, {} heads side by side], but is {}", count, query);
  batch_ = query[0];
  length_ = new_keys_ = query[1];
  size_ = query[2] / count;
  q_ = {kQuery, 0, query[2]};
  k_ = {kQuery, heads_ * size_, query[2]};
  v_ = {kQuery, (heads_ + key_heads_) * size_, query[2]};
  if (is_packed) return;

  const Shape& key = op.shape(kKey);
  if (key.size() == 3 && key[1] == 0) new_keys_ = 0;
  const Shape wanted{batch_, new_keys_, key_heads_ * size_};
  require(key == wanted && op.shape(kValue) == wanted, "the key and the value must be {}, but are {} and {}",
          wanted, key, op.shape(kValue));
  k_ = {kKey, 0, wanted[2]};
  v_ = {kValue, 0, wanted[2]};
}

// A past that is longer than the tokens so far is a buffer with room to spare, and keeps its length.
void GroupedAttention::read_cache(const OpContext& op) {
  if (op.has_input(kPastKey) || op.has_input(kPastValue)) {
    const Shape& past = op.shape(kPastKey);
    past_ = past.size() == 4 ? past[2] : 0;
    require(past == Shape{batch_, key_heads_, past_, size_} && op.shape(kPastValue) == past,
            "the past must be [{}, {}, any length, {}], but is {} and {}", batch_, key_heads_, size_, past,
            op.shape(kPastValue));
  }
  for (const size_t index : {kLastKeys, kQueryLengths}) {
    if (index == kQueryLengths && !op.has_input(index)) break;
    require(op.dtype(index) == DataType::Int32 && op.count(index) == batch_,
            "{} must be int32[{}], but is {}", index == kLastKeys ? "seqlens_k" : "query_seqlens", batch_,
            op.type(index));
  }
  total_ = op.int_scalar(kTotal);
  require(total_ >= length_, "total_sequence_length is {}, but there are {} new tokens", total_, length_);
  capacity_ = std::max(past_, total_);
  element_count(cache_shape());
}

void GroupedAttention::read_rotation(const OpContext& op) {
  const Shape& angles = op.shape(kCos);
  require(angles.size() == 2 && 2 * angles[1] <= size_ && op.shape(kSin) == angles,
          "cos_cache and sin_cache must both be [positions, at most {}], but are {} and {}", size_ / 2,
          angles, op.shape(kSin));
  positions_ = angles[0];
  pairs_ = angles[1];
  if (!op.has_input(kPositions)) return;
  const Shape& ids = op.shape(kPositions);
  require(op.dtype(kPositions) == DataType::Int64 && ids.size() == 2 && ids[0] == batch_ && ids[1] >= length_,
          "position_ids must be int64[{}, {}], but is {}", batch_, length_, op.type(kPositions));
  const bool is_first_prompt = total_ == length_ && !op.has_input(kQueryLengths);
  position_stride_ = is_first_prompt ? 0 : ids[1];
}

void GroupedAttention::read_score_terms(const OpContext& op) {
  if (op.has_input(kSinks)) {
    require(op.count(kSinks) == heads_, "head_sink has {} values for {} heads", op.count(kSinks), heads_);
  }
  if (!op.has_input(kBias)) return;
  const Shape& bias = op.shape(kBias);
  require(bias.size() == 4 && (bias[0] == 1 || bias[0] == batch_) && (bias[1] == 1 || bias[1] == heads_) &&
              bias[2] == length_ && bias[3] >= total_,
          "attention_bias, {}, does not fit scores of [{}, {}, {}, {}]", bias, batch_, heads_, length_,
          total_);
  bias_strides_ = broadcast_strides(bias, {batch_, heads_, length_, bias[3]});
}

// A first prompt is padded on the right, so an entry may have fewer keys than there are queries.
Entry GroupedAttention::entry(const Buffers& io, int64_t index) const {
  const int64_t keys = int64_t{io.in<int32_t>(kLastKeys)[index]} + 1;
  const auto* lengths = io.in<int32_t>(kQueryLengths);
  const int64_t queries = lengths != nullptr ? lengths[index] : std::min(length_, keys);
  const int64_t kept = new_keys_ == 0 ? keys : keys - queries;
  if (keys < 0 || keys > total_ || queries < 0 || queries > std::min(length_, keys) || kept > past_) {
    fail(Fault::Run,
         "seqlens_k gives entry {} a length of {} with {} new tokens, but the past holds {} and "
         "total_sequence_length is {}",
         index, keys, queries, past_, total_);
  }
  return {index, keys, keys - queries};
}

// Without a stride, the positions count up from the first of position_ids.
int64_t GroupedAttention::position_of(const Buffers& io, const Entry& entry, int64_t token) const {
  const auto* ids = io.in<int64_t>(kPositions);
  if (ids == nullptr) return entry.first_query + token;
  return position_stride_ == 0 ? *ids + token : ids[entry.index * position_stride_ + token];
}

// Into rows of its own.
void GroupedAttention::copy_head(const Buffers& io, const Entry& entry, const Source& source, int64_t head,
                                 int64_t tokens, bool rotates, float* target) const {
  const int64_t pairs = rotates ? pairs_ : 0;
  for (int64_t token = 0; token < tokens; ++token, target += size_) {
    const float* row = io.in<float>(source.input) + (entry.index * length_ + token) * source.stride +
                       source.first + head * size_;
    std::copy(row + 2 * pairs, row + size_, target + 2 * pairs);
    if (pairs == 0) continue;
    const int64_t position = position_of(io, entry, token);
    if (position < 0 || position >= positions_) {
      fail(Fault::Run, "the position {} lies outside the {} of cos_cache", position, positions_);
    }
    rotate(row, io.in<float>(kCos) + position * pairs, io.in<float>(kSin) + position * pairs, pairs,
           is_interleaved_, target);
  }
}

void GroupedAttention::extend(const Buffers& io, const Entry& entry, int64_t head, bool is_key,
                              float* cache) const {
  const int64_t kept = new_keys_ == 0 ? entry.keys : entry.first_query;
  const int64_t added = std::min(new_keys_, capacity_ - kept);
  if (kept > 0) {
    const float* past = io.in<float>(is_key ? kPastKey : kPastValue);
    std::copy_n(past + (entry.index * key_heads_ + head) * past_ * size_, kept * size_, cache);
  }
  copy_head(io, entry, is_key ? k_ : v_, head, added, is_key, cache + kept * size_);
  std::fill(cache + (kept + added) * size_, cache + capacity_ * size_, 0.0F);
}

kernels::Attention GroupedAttention::problem(int64_t keys) const {
  const int64_t group = heads_ / key_heads_;
  return {.heads = {key_heads_, group},
          .queries = length_,
          .keys = keys,
          .depth = size_,
          .value_depth = size_,
          .q_strides = {group * length_ * size_, length_ * size_, size_, 1},
          .k_strides = {capacity_ * size_, 0, 1, size_},
          .v_strides = {capacity_ * size_, 0, size_, 1},
          .mask_strides = {group * bias_strides_[1], bias_strides_[1], bias_strides_[2], 1},
          .output_strides = {group * size_, size_, heads_ * size_, 1},
          .scale = scale_,
          .zero_masked_rows = true,
          .softcap = softcap_};
}

size_t GroupedAttention::scratch_bytes() const {
  return (query_floats() + 2 * spare_floats()) * sizeof(float) + kernels::scratch_bytes(problem(total_));
}

void GroupedAttention::operator()(const Buffers& io) const {
  auto* const queries = reinterpret_cast<float*>(io.scratch);
  float* const spare = queries + query_floats();
  const int64_t head_floats = capacity_ * size_;
  for (int64_t index = 0; index < batch_; ++index) {
    const Entry own = entry(io, index);
    const auto cache = [&](size_t output) {
      return io.out(output) != nullptr ? io.out<float>(output) + index * key_heads_ * head_floats
                                       : spare + (output - kPresentKey) * spare_floats();
    };
    const int64_t group = heads_ / key_heads_;
    parallel_for(2 * key_heads_, [&](int64_t task, int) {
      const int64_t head = task % key_heads_;
      const bool is_key = task < key_heads_;
      extend(io, own, head, is_key, cache(is_key ? kPresentKey : kPresentValue) + head * head_floats);
      for (int64_t query = head * group; is_key && query < (head + 1) * group; ++query)
        copy_head(io, own, q_, query, length_, true, queries + query * length_ * size_);
    });
    if (io.out() == nullptr || length_ == 0) continue;

    // Keys that have left the first query's window are of no use to any.
    const int64_t unseen = window_ < 0 ? 0 : std::max<int64_t>(own.first_query + 1 - window_, 0);
    kernels::Attention attention = problem(own.keys - unseen);
    if (is_causal_ && length_ > 1) {
      const int64_t end = own.first_query + 1 - unseen;
      attention.band =
          Range{end - (window_ < 0 ? total_ + length_ : std::min(window_, total_ + length_)), end};
    }
    static constexpr float kSmoothSink = 0;
    if (io.in(kSinks) != nullptr) {
      attention.sinks = {io.in<float>(kSinks), {group, 1, 0, 0}};
    } else if (is_smooth_) {
      attention.sinks = {&kSmoothSink, {0, 0, 0, 0}};
    }
    const auto* bias = io.in<float>(kBias);
    kernels::attend(attention, queries, cache(kPresentKey) + unseen * size_,
                    cache(kPresentValue) + unseen * size_,
                    bias != nullptr ? bias + index * bias_strides_[0] + unseen : nullptr,
                    io.out<float>() + index * length_ * heads_ * size_,
                    reinterpret_cast<std::byte*>(spare + 2 * spare_floats()));
  }
}

void refuse_other_forms(OpContext& op) {
  for (const char* name : {"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"})
    op.ignore(name);
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    require(op.attribute<std::string>(name, "NONE") == "NONE", "a quantised cache is not supported");
  }
  require(!op.flag("sliding_window_cache"), "a cache of the window's size is not supported");
  require(!op.flag("qk_output"), "the scores cannot be an output");
  require(!op.has_input(kQueryNorm) && !op.has_input(kKeyNorm),
          "q_norm_weight is for ONNX Runtime on a GPU; export the model for a CPU");
}

void group_query_attention(OpContext& op) {
  refuse_other_forms(op);
  const GroupedAttention attention(op);
  op.output(DataType::Float32, attention.result_shape());
  op.output(DataType::Float32, attention.cache_shape());
  op.output(DataType::Float32, attention.cache_shape());
  op.flops(attention.flops());
  if (op.shapes_only()) return;
  op.scratch(attention.scratch_bytes());
  op.run("grouped attention", attention);
}

const OperatorRows kRows{{"com.microsoft.GroupQueryAttention", 1, 17, group_query_attention, WidensHalves,
                          "no quantised or window-sized cache, and no output of scores"}};

}  // namespace
}  // namespace onnxrun::grouped_queries
