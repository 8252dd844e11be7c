// ONNX Runtime's rotary embeddings, in terms of the standard's.
#include <algorithm>

#include "ops/contrib/shorthand.h"

namespace onnxrun::contrib_rotary {
namespace {

enum Input : size_t { kX, kPositions, kCos, kSin };

struct Rotation {
  explicit Rotation(OpContext& op) {
    op.ignore("is_packed_batching");
    require_rank(op, kCos, "cos_cache", 2);
    require(op.shape(kCos) == op.shape(kSin), "cos_cache is {}, but sin_cache is {}", op.shape(kCos),
            op.shape(kSin));
    const int64_t rank = op.rank(kX);
    require(rank == 3 || rank == 4, "the input must have 3 or 4 dimensions, but has {}", rank);
    const auto rotated = op.attribute<int64_t>("rotary_embedding_dim", 0);
    auto heads = op.attribute<int64_t>("num_heads", 0);
    pairs = rotated > 0 ? std::min(rotated / 2, op.shape(kCos)[1]) : op.shape(kCos)[1];
    if (rank == 3 && heads == 0 && pairs > 0) heads = op.shape(kX)[2] / (2 * pairs);
    attributes = {{"interleaved", int64_t{op.flag("interleaved")}},
                  {"num_heads", heads},
                  {"rotary_embedding_dim", rotated}};
  }

  int64_t pairs;
  Attributes attributes;
};

// A single position is that of the first token.
void rotary_embedding(OpContext& op) {
  require(op.attribute("scale", 1.0F) == 1, "a scale other than 1 is not supported");
  const Rotation rotation(op);
  Expansion e(op);
  ValueId positions = e.input(kPositions);
  if (op.rank(kPositions) < 2) {
    const ValueId steps = counting(e, size_along(e, e.input(kX), op.rank(kX) - 2));
    positions = e("Add", {reshaped(e, positions, {1, 1}), steps});
  }
  const auto angles = [&](size_t index) { return sliced(e, e.input(index), 1, {0, rotation.pairs}); };
  e.finish({e("RotaryEmbedding", {e.input(kX), angles(kCos), angles(kSin), positions}, rotation.attributes)});
}

// Each token has a position in time, height and width, and each pair of a head takes its angle from one of
// them.
void multimodal_rotary_embedding(OpContext& op) {
  constexpr int64_t kStreams = 3;
  const auto& sections = op.attribute<Ints>("mrope_section");
  const bool take_turns = op.flag("mrope_layout");
  require_rank(op, kPositions, "position_ids", 3);
  const Rotation rotation(op);
  const int64_t pairs = rotation.pairs;
  require(sections.size() == kStreams && std::ranges::min(sections) >= 0 &&
              std::ranges::max(sections) <= pairs && sections[0] + sections[1] + sections[2] == pairs,
          "mrope_section is {}, but must divide {} pairs in three", sections, pairs);
  Ints streams;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t turn = pair % kStreams;
    streams.push_back(take_turns ? (pair < kStreams * sections[turn] ? turn : 0)
                                 : (pair >= sections[0]) + (pair >= sections[0] + sections[1]));
  }
  Expansion e(op);
  const ValueId by_pair =
      e("Gather", {e.transpose(e.input(kPositions), {1, 2, 0}), e.ints(streams)}, {{"axis", int64_t{2}}});
  const ValueId places = e("Add", {e("Mul", {by_pair, e.ints({op.shape(kCos)[1]})}), e.ints(iota(pairs))});
  const ValueId scale = e.scalar(op.attribute("scale", 1.0F), op.dtype(kCos));
  const auto angles = [&](size_t index) {
    return e("Mul", {e("Gather", {reshaped(e, e.input(index), {-1}), places}), scale});
  };
  e.finish({e("RotaryEmbedding", {e.input(kX), angles(kCos), angles(kSin)}, rotation.attributes)});
}

const OperatorRows kRows{
    {"com.microsoft.RotaryEmbedding", 1, 4, rotary_embedding, WidensHalves},
    {"com.microsoft.MRotaryEmbedding", 1, 4, multimodal_rotary_embedding, WidensHalves},
};

}  // namespace
}  // namespace onnxrun::contrib_rotary
