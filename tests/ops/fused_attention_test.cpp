// FusedAttention against the nodes that it stands for, in float64.
#include <array>
#include <cmath>

#include "core/convert.h"
#include "core/system/thread_pool.h"
#include "ops/parameters.h"
#include "support/nodes.h"

namespace onnxrun::testing {
namespace {

Tensor plain_attention(const Tensors& operands, float scale) {
  const auto wide = [&](size_t index) { return convert(operands[index], DataType::Float64); };
  Tensor scores = TestNode{"MatMul", {wide(0), wide(1)}}.run();
  scores = TestNode{"Mul", {scores, Tensor::scalar<double>(scale)}}.run();
  if (operands.size() > 3) scores = TestNode{"Add", {scores, wide(3)}}.run();
  return TestNode{"MatMul", {TestNode{"Softmax", {scores}}.run(), wide(2)}}.run();
}

TestNode attention(Tensors operands, AttentionParameters parameters = {}) {
  return {"FusedAttention", std::move(operands), {}, Parameters::of(std::move(parameters))};
}

TEST(FusedAttention, MatchesThePlainGraphInAnyLayoutAndInBands) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  int64_t bands = 0;
  for (uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape heads = dice.list(dice(0, 2), 1, 3);
    const int64_t rank = std::ssize(heads) + 2;
    const int64_t queries = dice.among({1, 2, 7, 53, 101});
    const int64_t keys = dice.among({1, 5, 16, 67, 600});
    const int64_t depth = dice.among({1, 8, 19});
    const auto operand = [&](int64_t rows, int64_t columns) {
      Shape shape = heads;
      for (int64_t& size : shape) size = dice(0, 3) == 0 ? 1 : size;
      shape.insert(shape.end(), {rows, columns});
      return dice.floats(shape);
    };
    Tensors operands{operand(queries, depth), operand(depth, keys), operand(keys, dice.among({1, 16, 35}))};
    if (dice(0, 1) == 0) {
      Shape shape = operands[0].shape();
      shape.back() = keys;
      for (int64_t& size : shape) size = dice(0, 3) == 0 ? 1 : size;
      Tensor mask = dice.floats({shape.begin() + dice(0, rank), shape.end()});
      std::fill_n(mask.mutable_data<float>(), std::min(mask.count() / 2, keys * 5 / 3), -INFINITY);
      operands.push_back(mask);
    }

    AttentionParameters parameters{.scale = 2.5F};
    Tensors stored = operands;
    for (size_t index = 0; index < parameters.layouts.size(); ++index) {
      parameters.layouts[index] = dice.permutation(rank);
      stored[index] = transposed(operands[index], inverse_permutation(parameters.layouts[index]));
    }
    Ints& output_order = parameters.output_layout = dice.permutation(rank - 1);
    output_order.push_back(rank - 1);
    const TestNode node = attention(stored, parameters);

    const Tensor expected = plain_attention(operands, 2.5F);
    for_each_instruction_set(
        [&] { EXPECT_TRUE(tensors_close(transposed(node.run(), output_order), expected)); });
    bands += expect_bands_match(node, iota(rank), dice);
  }
  EXPECT_GT(bands, 60);
}

TEST(FusedAttention, MaskedRowsAreNanUnlessZerosAreAskedFor) {
  const Tensors operands{Tensor::of<float>({2, 1}, {1, 1}), Tensor::of<float>({1, 2}, {1, 1}),
                         Tensor::of<float>({2, 1}, {3, 5}),
                         Tensor::of<float>({2, 2}, {-INFINITY, -INFINITY, -INFINITY, 0})};
  EXPECT_TRUE(tensors_close(attention(operands).run(), Tensor::of<float>({2, 1}, {NAN, 5})));
  EXPECT_TRUE(tensors_close(attention(operands, {.zero_masked_rows = true}).run(),
                            Tensor::of<float>({2, 1}, {0, 5})));
}

TEST(FusedAttention, SelectsAndGuardsAsTheGraphDoesOnOddValues) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t queries = dice.among({1, 3, 11});
    const int64_t keys = dice.among({2, 21, 530});
    const Tensors operands{dice.floats({3, queries, 4}), dice.floats({1, 4, keys}),
                           dice.floats({1, keys, 5})};
    Tensor odd = operands[dice(0, 2)];
    odd.mutable_data<float>()[dice(0, odd.count() - 1)] =
        std::array{NAN, INFINITY, -INFINITY, 1e30F}[seed % 4];
    const Tensor mask = TestNode{
        "Less",
        {dice.floats({dice.among<int64_t>({1, queries}), dice.among<int64_t>({1, keys})}),
         Tensor::scalar(
             0.0F)}}.run();
    const Tensor fill = Tensor::scalar(std::array{-INFINITY, -1e9F, -2.0F}[seed % 3]);
    const int64_t fill_where_true = dice(0, 1);
    const int64_t guards = dice(0, 1);

    const Tensor scores = TestNode{"MatMul", {operands[0], operands[1]}}.run();
    const Tensor masked =
        TestNode{"Where", fill_where_true != 0 ? Tensors{mask, fill, scores} : Tensors{mask, scores, fill}}
            .run();
    Tensor weights = TestNode{"Softmax", {masked}}.run();
    if (guards != 0)
      weights = TestNode{"Where", {TestNode{"IsNaN", {weights}}.run(), Tensor::scalar(0.0F), weights}}.run();
    const Tensor expected = TestNode{"MatMul", {weights, operands[2]}}.run();

    const TestNode node = attention(
        {operands[0], operands[1], operands[2], mask},
        {.zero_nan_rows = guards != 0, .fill = *fill.data<float>(), .fill_where_true = fill_where_true != 0});
    for_each_instruction_set([&] { EXPECT_TRUE(tensors_close(node.run(), expected)); });
  }
}

TEST(FusedAttention, OverflowsOnlyWhereTheGraphDoes) {
  const auto floats = [](const Shape& shape, const std::vector<float>& values) {
    return Tensor::of(shape, values);
  };
  const Tensors large_values{floats({1, 1}, {0}), floats({1, 2}, {1, 1}), floats({2, 1}, {3e38F, 3e38F})};
  EXPECT_TRUE(tensors_close(attention(large_values).run(), floats({1, 1}, {3e38F})));

  const Tensors large_scores{floats({1, 1}, {2e19F}), floats({1, 2}, {2e19F, 1}), floats({2, 1}, {3, 5})};
  EXPECT_TRUE(tensors_close(attention(large_scores, {.scale = 0.125F}).run(), floats({1, 1}, {NAN})));
  EXPECT_TRUE(tensors_close(attention(large_scores, {.scale = 0.125F, .scales_first = true}).run(),
                            floats({1, 1}, {3})));
}

TEST(FusedAttention, CopesWithNoKeysAndWithNoDepth) {
  Dice dice(0);
  for (const Tensors& operands : {Tensors{dice.floats({5, 4}), dice.floats({4, 0}), dice.floats({0, 3})},
                                  Tensors{dice.floats({5, 0}), dice.floats({0, 4}), dice.floats({4, 3})}}) {
    EXPECT_TRUE(tensors_close(attention(operands).run(), plain_attention(operands, 1)));
  }
}

}  // namespace
}  // namespace onnxrun::testing
