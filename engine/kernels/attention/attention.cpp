// Keys are taken a chunk at a time, packed once, and met by a block of queries at a time. Each query keeps
// its highest score and its sum so far, and its output is scaled down whenever a later chunk beats that
// score.
#include "kernels/attention/attention.h"

#include <algorithm>
#include <cmath>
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

void add_mask(float* scores, int64_t keys, const float* mask, bool each) {
  const FloatVector shared = hn::Set(FloatTag(), *mask);
  for_each_vector(keys, [&](int64_t i, auto part) HWY_ATTR {
    WholeVector::store(hn::Add(WholeVector::load(scores + i), each ? part.load(mask + i) : shared),
                       scores + i);
  });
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

void divide_rows(float* outputs, int64_t rows, int64_t size, int64_t stride, const float* sums,
                 bool zero_masked) {
  for (int64_t row = 0; row < rows; ++row, outputs += stride) {
    if (zero_masked && sums[row] == 0) {
      std::fill_n(outputs, size, 0.0F);
    } else {
      scale_row(outputs, size, 1 / sums[row]);
    }
  }
}

// One row of a product, straight from the unpacked matrix.
void multiply_row(const float* a, const MatrixView& b, float scale, bool add, float* c) {
  const FloatTag d;
  const float* data = b.data;
  const int64_t stride = b.stride;
  if (b.transposed) {
    for (int64_t column = 0; column < b.columns; ++column) {
      FloatVector sum = hn::Zero(d);
      for_each_vector(b.depth, [&](int64_t k, auto part) HWY_ATTR {
        sum = hn::MulAdd(part.load(a + k), part.load(data + column * stride + k), sum);
      });
      c[column] = scale * hn::ReduceSum(d, sum) + (add ? c[column] : 0);
    }
    return;
  }
  if (!add) std::fill_n(c, b.columns, 0.0F);
  for (int64_t k = 0; k < b.depth; ++k) {
    const FloatVector weight = hn::Set(d, scale * a[k]);
    for_each_vector(b.columns, [&](int64_t i, auto part) HWY_ATTR {
      part.store(hn::MulAdd(part.load(data + k * stride + i), weight, part.load(c + i)), c + i);
    });
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {
namespace {

HWY_EXPORT(add_mask);
HWY_EXPORT(weigh);
HWY_EXPORT(divide_rows);
HWY_EXPORT(multiply_row);

constexpr int64_t kBlockRows = 48;
constexpr int64_t kLeastRowsToPack = 3;

// How the work is cut up, and the floats that each part of a worker's scratch takes.
struct Layout {
  int64_t chunk;
  int64_t task_rows;
  int64_t score_stride;
  int64_t k_floats;
  int64_t v_floats;
  int64_t row_floats;
  int64_t floats;

  explicit Layout(const Attention& problem) {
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
    task_rows = round_up(ceil_div(problem.queries, parts), kBlockRows / 2);

    score_stride =
        round_up(chunk, kMostLanes) | kMostLanes;  // an odd number of cache lines spreads over the sets
    k_floats = packed_floats(problem.depth, chunk);
    v_floats = packed_floats(chunk, problem.value_depth);
    row_floats = round_up(task_rows, kMostLanes);
    floats = k_floats + v_floats + 2 * row_floats + kBlockRows * score_stride;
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
    if (packed_.data != nullptr) return gemm(rows, a, a_stride, packed_, c);
    for (int64_t row = 0; row < rows; ++row) {
      HWY_DYNAMIC_DISPATCH(multiply_row)(a + row * a_stride, view_, c.scale, c.addend != nullptr,
                                         c.data + row * c.stride);
    }
  }

 private:
  MatrixView view_;
  PackedMatrix packed_;
};

struct Head {
  Strided<const float> q;
  Strided<const float> k;
  Strided<const float> v;
  Strided<const float> mask;
  Strided<float> output;
};

void attend_rows(const Attention& problem, const Layout& layout, const Head& head, Range queries,
                 float* scratch) {
  const bool packs = problem.queries >= kLeastRowsToPack;
  float* highest = scratch + layout.k_floats + layout.v_floats;
  float* sums = highest + layout.row_floats;
  float* scores = sums + layout.row_floats;
  const int64_t stride = layout.score_stride;
  const int64_t output_stride = head.output.row_stride;

  for (int64_t key = 0; key < problem.keys; key += layout.chunk) {
    check_deadline();
    const Range keys{key, std::min(problem.keys, key + layout.chunk)};
    const Operand k(head.k, {0, problem.depth}, keys, packs ? scratch : nullptr);
    const Operand v(head.v, keys, {0, problem.value_depth}, packs ? scratch + layout.k_floats : nullptr);
    for (int64_t query = queries.begin; query < queries.end; query += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, queries.end - query);
      const int64_t own = query - queries.begin;
      float* output = head.output.at(query);
      float* earlier = key > 0 ? output : nullptr;
      k.multiply(rows, head.q.at(query), head.q.row_stride,
                 {.data = scores, .stride = stride, .scale = problem.scale});
      for (int64_t row = 0; head.mask.data != nullptr && row < rows; ++row) {
        HWY_DYNAMIC_DISPATCH(add_mask)(scores + row * stride, keys.size(), head.mask.at(query + row, key),
                                       head.mask.column_stride != 0);
      }
      HWY_DYNAMIC_DISPATCH(weigh)(scores, rows, keys.size(), stride, highest + own, sums + own, earlier,
                                  problem.value_depth, output_stride);
      v.multiply(rows, scores, stride, {.data = output, .stride = output_stride, .addend = earlier});
      if (keys.end < problem.keys) continue;
      HWY_DYNAMIC_DISPATCH(divide_rows)(output, rows, problem.value_depth, output_stride, sums + own,
                                        problem.zero_masked_rows);
    }
  }
}

}  // namespace

size_t scratch_bytes(const Attention& problem) {
  return Layout(problem).floats * sizeof(float) * thread_count();
}

void attend(const Attention& problem, const float* q, const float* k, const float* v, const float* mask,
            float* output, std::byte* scratch) {
  const Shape& heads = problem.heads;
  if (problem.keys == 0) {
    std::fill_n(output, element_count(heads) * problem.queries * problem.value_depth, 0.0F);
    return;
  }
  const Layout layout(problem);
  const int64_t parts = ceil_div(problem.queries, layout.task_rows);
  parallel_for(element_count(heads) * parts, [&](int64_t task, int worker) {
    const int64_t index = task / parts;
    const int64_t first = task % parts * layout.task_rows;
    const Head head{{q, problem.q_strides, heads, index},
                    {k, problem.k_strides, heads, index},
                    {v, problem.v_strides, heads, index},
                    {mask, problem.mask_strides, heads, index},
                    {output, problem.output_strides, heads, index}};
    attend_rows(problem, layout, head, {first, std::min(problem.queries, first + layout.task_rows)},
                reinterpret_cast<float*>(scratch) + worker * layout.floats);
  });
}

}  // namespace onnxrun::kernels
#endif
