// Keys are taken a chunk at a time, packed once, and met by a block of queries at a time. Each query keeps
// its highest score and its sum so far, and its output is scaled down whenever a later chunk beats that
// score. That order of work can lose or make a NaN or an infinity, so a row that ends with one is done again
// as the formula has it.
#include "kernels/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "core/system/threads.h"
#include "kernels/matmul/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/reduce/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

void cap_scores(float* scores, int64_t keys, float cap) {
  const FloatTag d;
  for_each_vector(keys, [&](int64_t i, auto part) HWY_ATTR {
    const FloatVector ratio = hn::Mul(part.load(scores + i), hn::Set(d, 1 / cap));
    part.store(hn::Mul(tanh(d, ratio), hn::Set(d, cap)), scores + i);
  });
}

void add_mask(float* scores, int64_t keys, const float* mask, bool each) {
  const FloatVector shared = hn::Set(FloatTag(), *mask);
  for_each_vector(keys, [&](int64_t i, auto part) HWY_ATTR {
    WholeVector::store(hn::Add(WholeVector::load(scores + i), each ? part.load(mask + i) : shared),
                       scores + i);
  });
}

void select_scores(float* scores, int64_t keys, const uint8_t* mask, bool each,
                   Attention::Selection selection) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> words;
  const hn::Rebind<uint8_t, FloatTag> bytes;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; each && i + lanes <= keys; i += lanes) {
    const auto is_false =
        hn::RebindMask(d, hn::Eq(hn::PromoteTo(words, hn::LoadU(bytes, mask + i)), hn::Zero(words)));
    const auto hides = selection.hidden ? hn::Not(is_false) : is_false;
    hn::StoreU(hn::IfThenElse(hides, hn::Set(d, selection.fill), hn::LoadU(d, scores + i)), d, scores + i);
  }
  for (; i < keys; ++i) {
    if ((mask[each ? i : 0] != 0) == selection.hidden) scores[i] = selection.fill;
  }
}

// Turns rows of scores, padded to whole vectors, into weights relative to each row's highest score so far.
// The outputs of earlier chunks, unless null, are made relative to that too.
void weigh(float* scores, int64_t rows, int64_t keys, int64_t stride, float* highest, float* sums,
           float* outputs, int64_t output_size, int64_t output_stride) {
  const int64_t padded = round_up(keys, static_cast<int64_t>(hn::Lanes(FloatTag())));
  for (int64_t row = 0; row < rows; ++row) {
    std::fill(scores + row * stride + keys, scores + row * stride + padded, kMinusInfinity);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const float high = row_max(scores + row * stride, padded);
    if (outputs == nullptr) {
      highest[row] = high;
      sums[row] = 0;
    } else if (high > highest[row]) {
      const float factor = std::exp(highest[row] - high);
      scale_row(outputs + row * output_stride, output_size, factor);
      sums[row] *= factor;
      highest[row] = high;
    }
  }
  for (int64_t row = 0; row < rows; ++row, scores += stride) {
    sums[row] +=
        sum_of_exponentials(scores, padded, highest[row] == kMinusInfinity ? 0 : highest[row], scores);
  }
}

// Says whether the row is finite afterwards.
bool divide_row(float* row, int64_t size, float divisor) {
  const FloatTag d;
  FloatVector zeros = hn::Zero(d);
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    const FloatVector value = hn::Mul(part.load(row + i), hn::Set(d, 1 / divisor));
    part.store(value, row + i);
    zeros = hn::MulAdd(value, hn::Zero(d), zeros);
  });
  return hn::AllFalse(d, hn::IsNaN(zeros));
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(cap_scores);
HWY_EXPORT(add_mask);
HWY_EXPORT(weigh);
HWY_EXPORT(select_scores);
HWY_EXPORT(divide_row);

constexpr int64_t kBlockRows = 48;
constexpr int64_t kPlainKeys = 64;  // that are packed at a time for a row that is done again

// With one query, heads that share their keys and values become the queries of one head.
Attention with_heads_as_queries(Attention problem) {
  const size_t rows = problem.heads.size();
  for (size_t axis = rows; problem.queries == 1 && !problem.band && axis-- > 0;) {
    if (problem.k_strides[axis] != 0 || problem.v_strides[axis] != 0) continue;
    std::swap(problem.queries, problem.heads[axis]);
    for (Ints* strides : {&problem.q_strides, &problem.mask_strides, &problem.output_strides})
      std::swap((*strides)[axis], (*strides)[rows]);
    if (problem.sinks.data != nullptr) std::swap(problem.sinks.strides[axis], problem.sinks.strides[rows]);
  }
  return problem;
}

// How the work is cut up, and the floats that each part of a worker's scratch takes.
struct Layout {
  bool packs;
  int64_t chunk;
  int64_t task_rows;
  int64_t score_stride;
  int64_t k_floats;
  int64_t v_floats;
  int64_t row_floats;
  int64_t score_floats;
  int64_t floats;

  explicit Layout(const Attention& problem) : packs(problem.queries > kFewRows) {
    constexpr int64_t kChunkUnit = 64;
    constexpr int64_t kLargestChunk = 512;
    constexpr int64_t kTasksPerThread = 4;
    const int64_t cached_keys =
        static_cast<int64_t>(l2_cache_size() / 2 / sizeof(float)) / (problem.depth + problem.value_depth);
    const int64_t most = std::clamp(cached_keys / kChunkUnit * kChunkUnit, kChunkUnit, kLargestChunk);
    const int64_t keys = std::max<int64_t>(problem.keys, 1);
    chunk = std::min(keys, round_up(ceil_div(keys, ceil_div(keys, most)), kChunkUnit));

    // Each task packs its head's keys anew, so heads are divided only if they are too few to share out
    // evenly.
    const int64_t heads = element_count(problem.heads);
    const int64_t threads = thread_count();
    const int64_t parts = heads >= kTasksPerThread * threads ? 1 : threads / std::gcd(heads, threads);
    task_rows = round_up(ceil_div(problem.queries, parts), packs ? kBlockRows / 2 : 1);

    const int64_t room = std::min(keys, most);
    score_stride =
        round_up(room, kMostLanes) | kMostLanes;  // an odd number of cache lines spreads over the sets
    k_floats = packs ? packed_floats(problem.depth, room) : 0;
    v_floats = packs ? packed_floats(room, problem.value_depth) : 0;
    row_floats = round_up(task_rows, kMostLanes);
    // A row that is done again needs all its scores, its query and some keys.
    score_floats = std::max(std::min(task_rows, kBlockRows) * score_stride,
                            round_up(keys, kMostLanes) + round_up(problem.depth, kMostLanes) +
                                packed_floats(problem.depth, kPlainKeys));
    floats = k_floats + v_floats + 2 * row_floats + score_floats;
  }
};

// A matrix of one head.
template <class Float>
struct Strided {
  Float* data;
  int64_t row_stride;
  int64_t column_stride;

  Strided(Float* all, const Ints& strides, const Shape& heads, int64_t head)
      : data(all), row_stride(strides[heads.size()]), column_stride(strides.back()) {
    for (size_t axis = heads.size(); all != nullptr && axis-- > 0; head /= heads[axis])
      data += head % heads[axis] * strides[axis];
  }

  Float* at(int64_t row, int64_t column = 0) const {
    return data + row * row_stride + column * column_stride;
  }
};

// The right-hand side of products, packed if given the memory for that.
class Operand {
 public:
  Operand(const Strided<const float>& matrix, Range rows, Range columns, float* memory) {
    const bool transposed = columns.size() > 1 && matrix.column_stride != 1;
    view_ = {matrix.at(rows.begin, columns.begin), rows.size(), columns.size(),
             transposed ? matrix.column_stride : matrix.row_stride, transposed};
    if (memory != nullptr) packed_ = pack_matrix(view_, memory);
  }

  void multiply(int64_t rows, const float* a, int64_t a_stride, const GemmOutput& c) const {
    packed_.data != nullptr ? gemm(rows, a, a_stride, packed_, c)
                            : unpacked_gemm(rows, a, a_stride, view_, c);
  }

 private:
  MatrixView view_;
  PackedMatrix packed_;
};

struct Head {
  Strided<const float> q;
  Strided<const float> k;
  Strided<const float> v;
  Strided<const float> bias;
  Strided<const uint8_t> choices;
  Strided<const float> sinks;
  Strided<float> output;
};

// The keys that some of these queries see, and at least one.
Range keys_seen(const Attention& problem, Range queries) {
  if (!problem.band) return {0, problem.keys};
  const int64_t begin = std::clamp<int64_t>(queries.begin + problem.band->begin, 0, problem.keys - 1);
  return {begin, std::clamp(queries.end - 1 + problem.band->end, begin + 1, problem.keys)};
}

bool overlap(Range a, Range b) { return a.begin < b.end && b.begin < a.end; }

// Relative to the query's highest score.
float sink_weight(const Head& head, int64_t query, float highest) {
  return head.sinks.data == nullptr ? 0 : std::exp(*head.sinks.at(query) - highest);
}

void mask_scores(const Attention& problem, const Head& head, int64_t query, Range keys, float* scores) {
  if (problem.softcap > 0) HWY_DYNAMIC_DISPATCH(cap_scores)(scores, keys.size(), problem.softcap);
  const bool each = head.bias.column_stride != 0;
  if (head.bias.data != nullptr) {
    HWY_DYNAMIC_DISPATCH(add_mask)(scores, keys.size(), head.bias.at(query, keys.begin), each);
  } else if (problem.selection) {
    HWY_DYNAMIC_DISPATCH(select_scores)(scores, keys.size(), head.choices.at(query, keys.begin), each,
                                        *problem.selection);
  }
  if (!problem.band) return;
  const auto at = [&](int64_t offset) {
    return scores + std::clamp<int64_t>(query + offset - keys.begin, 0, keys.size());
  };
  constexpr float kHidden = -std::numeric_limits<float>::infinity();
  std::fill(scores, at(problem.band->begin), kHidden);
  std::fill(at(problem.band->end), scores + keys.size(), kHidden);
}

bool is_zeroed(const Attention& problem, float sum) {
  return sum == 0 ? problem.zero_masked_rows || problem.zero_nan_rows
                  : std::isnan(sum) && problem.zero_nan_rows;
}

void attend_row_plainly(const Attention& problem, const Head& head, int64_t query, float* scores) {
  check_deadline();
  const Range keys{0, problem.keys};
  const int64_t padded = round_up(problem.keys, kMostLanes);
  float* const q = scores + padded;
  for (int64_t i = 0; i < problem.depth; ++i)
    q[i] = head.q.at(query)[i] * (problem.scales_first ? problem.scale : 1);
  // A packed product adds its terms in order, as MatMul does, which decides what an overflow comes to.
  for (int64_t key = 0; key < problem.keys; key += kPlainKeys) {
    const Operand k(head.k, {0, problem.depth}, {key, std::min(key + kPlainKeys, problem.keys)},
                    q + round_up(problem.depth, kMostLanes));
    k.multiply(1, q, 0, {.data = scores + key, .scale = problem.scales_first ? 1 : problem.scale});
  }
  mask_scores(problem, head, query, keys, scores);
  float highest = 0;
  float sum = 0;
  HWY_DYNAMIC_DISPATCH(weigh)(scores, 1, problem.keys, padded, &highest, &sum, nullptr, 0, 0);
  sum += sink_weight(head, query, highest);
  if (is_zeroed(problem, sum)) {
    std::fill_n(scores, problem.keys, 0.0F);
  } else {
    HWY_DYNAMIC_DISPATCH(divide_row)(scores, problem.keys, sum);
  }
  Operand(head.v, keys, {0, problem.value_depth}, nullptr)
      .multiply(1, scores, 0, {.data = head.output.at(query)});
}

void attend_rows(const Attention& problem, const Layout& layout, const Head& head, Range queries,
                 float* scratch) {
  const bool packs = layout.packs;
  float* highest = scratch + layout.k_floats + layout.v_floats;
  float* sums = highest + layout.row_floats;
  float* scores = sums + layout.row_floats;
  const int64_t stride = layout.score_stride;
  const int64_t output_stride = head.output.row_stride;

  for (int64_t key = 0; key < problem.keys; key += layout.chunk) {
    check_deadline();
    const Range keys{key, std::min(problem.keys, key + layout.chunk)};
    if (!overlap(keys, keys_seen(problem, queries))) continue;
    const Operand k(head.k, {0, problem.depth}, keys, packs ? scratch : nullptr);
    const Operand v(head.v, keys, {0, problem.value_depth}, packs ? scratch + layout.k_floats : nullptr);
    for (int64_t query = queries.begin; query < queries.end; query += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, queries.end - query);
      const Range seen = keys_seen(problem, {query, query + rows});
      if (!overlap(keys, seen)) continue;
      const int64_t own = query - queries.begin;
      float* output = head.output.at(query);
      float* earlier = key > seen.begin ? output : nullptr;
      k.multiply(rows, head.q.at(query), head.q.row_stride,
                 {.data = scores, .stride = stride, .scale = problem.scale});
      for (int64_t row = 0; row < rows; ++row)
        mask_scores(problem, head, query + row, keys, scores + row * stride);
      HWY_DYNAMIC_DISPATCH(weigh)(scores, rows, keys.size(), stride, highest + own, sums + own, earlier,
                                  problem.value_depth, output_stride);
      v.multiply(rows, scores, stride, {.data = output, .stride = output_stride, .addend = earlier});
      if (keys.end < seen.end) continue;
      for (int64_t row = 0; row < rows; ++row) {
        const float sum = sums[own + row] + sink_weight(head, query + row, highest[own + row]);
        if (!HWY_DYNAMIC_DISPATCH(divide_row)(output + row * output_stride, problem.value_depth,
                                              sum == 0 && is_zeroed(problem, sum) ? 1 : sum)) {
          attend_row_plainly(problem, head, query + row, scores);
        }
      }
    }
  }
}

}  // namespace

size_t scratch_bytes(const Attention& problem) {
  return Layout(with_heads_as_queries(problem)).floats * sizeof(float) * thread_count();
}

void attend(const Attention& given, const float* q, const float* k, const float* v, const void* mask,
            float* output, std::byte* scratch) {
  const Attention problem = with_heads_as_queries(given);
  const auto* bias = static_cast<const float*>(problem.selection ? nullptr : mask);
  const auto* choices = static_cast<const uint8_t*>(problem.selection ? mask : nullptr);
  const Shape& heads = problem.heads;
  if (problem.keys == 0) {
    std::fill_n(output, element_count(heads) * problem.queries * problem.value_depth, 0.0F);
    return;
  }
  const Ints& sink_strides = problem.sinks.data != nullptr ? problem.sinks.strides : problem.mask_strides;
  const Layout layout(problem);
  const int64_t parts = ceil_div(problem.queries, layout.task_rows);
  parallel_for(element_count(heads) * parts, [&](int64_t task, int worker) {
    const int64_t index = task / parts;
    const int64_t first = task % parts * layout.task_rows;
    const Head head{
        {q, problem.q_strides, heads, index},          {k, problem.k_strides, heads, index},
        {v, problem.v_strides, heads, index},          {bias, problem.mask_strides, heads, index},
        {choices, problem.mask_strides, heads, index}, {problem.sinks.data, sink_strides, heads, index},
        {output, problem.output_strides, heads, index}};
    attend_rows(problem, layout, head, {first, std::min(problem.queries, first + layout.task_rows)},
                reinterpret_cast<float*>(scratch) + worker * layout.floats);
  });
}

}  // namespace onnxrun::kernels
#endif
