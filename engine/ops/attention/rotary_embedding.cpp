// RotaryEmbedding turns pairs of each head's values by angles that depend on the token's position.
#include <algorithm>

#include "core/system/threads.h"
#include "ops/attention/rotate.h"
#include "ops/op.h"

namespace onnxrun::standard_rotary {
namespace {

enum Input : size_t { kX, kCos, kSin, kPositions };

void rotary_embedding(OpContext& op) {
  const bool interleaved = op.flag("interleaved");
  const auto declared_heads = op.attribute<int64_t>("num_heads", 0);
  const auto declared_size = op.attribute<int64_t>("rotary_embedding_dim", 0);
  const Shape& shape = op.shape(kX);
  const bool heads_first = shape.size() == 4;
  require(heads_first || shape.size() == 3, "the input must have 3 or 4 dimensions, but has the shape {}",
          shape);
  require(heads_first || (declared_heads > 0 && shape[2] % declared_heads == 0),
          "num_heads is {}, which does not divide the last dimension of {}", declared_heads, shape);
  const int64_t heads = heads_first ? shape[1] : declared_heads;
  const int64_t length = shape[heads_first ? 2 : 1];
  const int64_t size = heads_first ? shape[3] : shape[2] / heads;
  const int64_t rotated = declared_size != 0 ? declared_size : size;
  require(rotated >= 0 && rotated <= size && rotated % 2 == 0,
          "{} of a head's {} values cannot be rotated in pairs", rotated, size);
  const int64_t pairs = rotated / 2;

  // Positions, or else the caches themselves, have an entry for each token; a batch of 1 serves all.
  const bool indexed = op.has_input(kPositions);
  const Shape& cache = op.shape(kCos);
  require(cache == op.shape(kSin) && cache.size() == (indexed ? 2 : 3) && cache.back() == pairs,
          "the caches must both be [{}, {}], but are {} and {}", indexed ? "positions" : "batch, length",
          pairs, cache, op.shape(kSin));
  const Shape tokens = indexed ? op.shape(kPositions) : Shape{cache[0], cache[1]};
  require(tokens == Shape{shape[0], length} || tokens == Shape{1, length},
          "there are positions for {} tokens, but the input has [{}, {}]", tokens, shape[0], length);
  if (indexed && op.dtype(kPositions) != DataType::Int64) refuse_type(op.dtype(kPositions));

  op.output(op.type(kX));
  op.in_place(kX);
  op.run<Floats>(op.common_dtype(kX, kPositions), "rotary", [=]<class T>(const Buffers& io) {
    parallel_ranges(shape[0] * heads * length, size, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t token = heads_first ? row % length : row / heads % length;
        int64_t position = (tokens[0] == 1 ? 0 : row / (heads * length) * length) + token;
        if (indexed) {
          position = io.in<int64_t>(kPositions)[position];
          if (position < -cache[0] || position >= cache[0]) {
            fail(Fault::Run, "the position {} lies outside a cache of {}", position, cache[0]);
          }
          if (position < 0) position += cache[0];
        }
        const T* x = io.in<T>(kX) + row * size;
        T* y = io.out<T>() + row * size;
        rotate(x, io.in<T>(kCos) + position * pairs, io.in<T>(kSin) + position * pairs, pairs, interleaved,
               y);
        if (x != y) std::copy(x + rotated, x + size, y + rotated);
      }
    });
  });
}

const OperatorRows kRows{{"RotaryEmbedding", 23, 4, rotary_embedding, WidensHalves}};

}  // namespace
}  // namespace onnxrun::standard_rotary
