// LinearAttention: each head keeps a matrix, which every token decays, updates and reads.
#include <algorithm>
#include <cmath>

#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "ops/expansion.h"

namespace onnxrun::linear_memory {
namespace {

enum Input : size_t { kQuery, kKey, kValue, kPast, kDecay, kBeta };
enum Output : size_t { kResult, kPresent, kTrajectory };

struct Recurrence {
  int64_t batch = 0;
  int64_t length = 0;
  int64_t query_heads = 0;
  int64_t key_heads = 0;
  int64_t heads = 0;  // of values and states
  int64_t key_size = 0;
  int64_t value_size = 0;
  int64_t decays = 0;  // for each head: none, one, or one for each row of the state
  int64_t betas = 0;   // for each token: none, one, or one for each head
  float scale = 0;

  int64_t result_heads() const { return std::max(query_heads, heads); }
  int64_t state_size() const { return key_size * value_size; }

  // sums += factor * weights^T state
  void add_rows(float factor, const float* weights, const float* state, float* sums) const {
    for (int64_t i = 0; i < key_size; ++i) add_scaled(factor * weights[i], state + i * value_size, sums);
  }
  void add_scaled(float factor, const float* row, float* sums) const {
    for (int64_t j = 0; j < value_size; ++j) sums[j] += factor * row[j];
  }

  void update(const Buffers& io, int64_t token, int64_t head, float* state, float* change) const {
    const int64_t slot = token * heads + head;
    for (int64_t i = 0; i < key_size && decays > 0; ++i) {
      const float kept = std::exp(io.in<float>(kDecay)[slot * decays + i % decays]);
      for (float& element : std::span(state + i * value_size, value_size)) element *= kept;
    }
    const float* key = io.in<float>(kKey) + (token * key_heads + head / (heads / key_heads)) * key_size;
    std::copy_n(io.in<float>(kValue) + slot * value_size, value_size, change);
    float rate = 1;
    if (betas > 0) {
      rate = io.in<float>(kBeta)[token * betas + head % betas];
      add_rows(-1, key, state, change);
    }
    for (int64_t i = 0; i < key_size; ++i) add_scaled(rate * key[i], change, state + i * value_size);
  }

  void answer(const Buffers& io, int64_t token, int64_t head, const float* state) const {
    const int64_t readers = result_heads() / heads;
    for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
      const int64_t query = token * query_heads + reader / (result_heads() / query_heads);
      float* result = io.out<float>(kResult) + (token * result_heads() + reader) * value_size;
      std::fill_n(result, value_size, 0.0F);
      add_rows(scale, io.in<float>(kQuery) + query * key_size, state, result);
    }
  }

  // `index` counts through [batch, heads]. `state` has room for one more row.
  void run(const Buffers& io, int64_t index, float* state) const {
    const int64_t head = index % heads;
    const int64_t first = index / heads * length;
    std::fill_n(state, state_size(), 0.0F);
    if (const auto* past = io.in<float>(kPast)) std::copy_n(past + index * state_size(), state_size(), state);
    for (int64_t token = first; token < first + length; ++token) {
      update(io, token, head, state, state + state_size());
      if (io.out(kResult) != nullptr) answer(io, token, head, state);
      if (auto* trajectory = io.out<float>(kTrajectory))
        std::copy_n(state, state_size(), trajectory + (token * heads + head) * state_size());
      check_deadline();
    }
    if (auto* present = io.out<float>(kPresent))
      std::copy_n(state, state_size(), present + index * state_size());
  }
};

// The last dimension of an input that has a row for each token.
int64_t width_of(const OpContext& op, size_t input) {
  const Shape& shape = op.shape(input);
  require(shape.size() == 3 && shape[0] == op.shape(kQuery)[0] && shape[1] == op.shape(kQuery)[1],
          "input {} must be [batch, length, width], like the query, {}, but is {}", input, op.shape(kQuery),
          shape);
  return shape[2];
}

void read_heads(OpContext& op, Recurrence& r) {
  r.query_heads = op.attribute<int64_t>("q_num_heads");
  r.key_heads = op.attribute<int64_t>("kv_num_heads");
  const auto value_heads = op.attribute<int64_t>("v_num_heads", 0);
  r.heads = value_heads == 0 ? r.key_heads : value_heads;
  require(r.query_heads > 0 && r.key_heads > 0 && r.heads > 0 && r.result_heads() % r.key_heads == 0 &&
              r.heads % r.key_heads == 0 && r.query_heads >= r.key_heads &&
              (value_heads == 0 || r.query_heads == r.key_heads),
          "{} query heads, {} key heads and {} value heads do not fit together", r.query_heads, r.key_heads,
          r.heads);
  r.key_size = width_of(op, kQuery) / r.query_heads;
  r.value_size = width_of(op, kValue) / r.heads;
  require(r.key_size > 0 && r.value_size > 0 && width_of(op, kQuery) % r.query_heads == 0 &&
              width_of(op, kKey) == r.key_heads * r.key_size && width_of(op, kValue) % r.heads == 0,
          "the query {}, key {} and value {} do not divide into {}, {} and {} heads", op.shape(kQuery),
          op.shape(kKey), op.shape(kValue), r.query_heads, r.key_heads, r.heads);
}

void read_rule(OpContext& op, Recurrence& r) {
  enum Rule : size_t { kGatedDelta, kGated, kDelta, kLinear };
  const size_t rule = op.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  require(op.has_input(kDecay) == (rule == kGatedDelta || rule == kGated),
          "decay must be given if and only if the update_rule is gated or gated_delta");
  require(op.has_input(kBeta) == (rule == kGatedDelta || rule == kDelta),
          "beta must be given if and only if the update_rule is delta or gated_delta");
  if (op.has_input(kDecay)) {
    r.decays = width_of(op, kDecay) == r.heads ? 1 : r.key_size;
    require(width_of(op, kDecay) == checked_mul(r.heads, r.decays),
            "the decay, {}, does not fit {} heads of size {}", op.shape(kDecay), r.heads, r.key_size);
  }
  if (op.has_input(kBeta)) {
    r.betas = width_of(op, kBeta);
    require(r.betas == 1 || r.betas == r.heads, "beta, {}, does not fit {} heads", op.shape(kBeta), r.heads);
  }
}

// Not Trait::WidensHalves, since the state may have a type of its own.
void expand_in_float32(OpContext& op) {
  Expansion e(op);
  ValueIds inputs;
  for (size_t index = 0; index < op.input_count(); ++index)
    inputs.push_back(op.has_input(index) ? e.cast(e.input(index), DataType::Float32) : kNoValue);
  ValueIds outputs = e.with_outputs(op.output_count(), op.node().op, inputs, op.node().attributes);
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index] =
        e.cast(outputs[index], op.dtype(index != kResult && op.has_input(kPast) ? kPast : kQuery));
  e.finish(outputs);
}

void linear_attention(OpContext& op) {
  Recurrence r;
  read_heads(op, r);
  read_rule(op, r);
  op.ignore("chunk_size");
  r.batch = op.shape(kQuery)[0];
  r.length = op.shape(kQuery)[1];
  r.scale = op.attribute("scale", 0.0F);
  if (r.scale == 0) r.scale = 1 / std::sqrt(static_cast<float>(r.key_size));
  const Shape state{r.batch, r.heads, r.key_size, r.value_size};
  if (op.has_input(kPast))
    require(op.shape(kPast) == state, "past_state must be {}, but is {}", state, op.shape(kPast));
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (!op.has_input(index) || op.dtype(index) == DataType::Float32) continue;
    if (!is_half(op.dtype(index))) refuse_type(op.dtype(index));
    return expand_in_float32(op);
  }

  op.output(DataType::Float32, {r.batch, r.length, checked_mul(r.result_heads(), r.value_size)});
  op.output(DataType::Float32, state);
  if (op.wants_output(kTrajectory))
    op.output(DataType::Float32, {r.batch, r.length, r.heads, r.key_size, r.value_size});
  const int64_t room = checked_mul(r.key_size + 1, r.value_size);
  op.scratch(checked_mul(room, thread_count() * int64_t{sizeof(float)}));
  op.run("linear attention", [r, room](const Buffers& io) {
    parallel_for(r.batch * r.heads, [&](int64_t index, int worker) {
      r.run(io, index, reinterpret_cast<float*>(io.scratch) + worker * room);
    });
  });
}

const OperatorRows kRows{{"LinearAttention", 27, 6, linear_attention}};

}  // namespace
}  // namespace onnxrun::linear_memory
