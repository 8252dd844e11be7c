// FusedAttention against the nodes that it stands for, in float64.
#include <cmath>

#include "core/convert.h"
#include "core/system/thread_pool.h"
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

    TestNode node{"FusedAttention", operands, {{"scale", 2.5F}}};
    size_t index = 0;
    for (const char* name : {"q_perm", "k_perm", "v_perm"}) {
      const Ints order = dice.permutation(rank);
      node.attributes.set(name, order);
      node.inputs[index] = transposed(operands[index], inverse_permutation(order));
      ++index;
    }
    Ints output_order = dice.permutation(rank - 1);
    output_order.push_back(rank - 1);
    node.attributes.set("out_perm", output_order);

    const Tensor expected = plain_attention(operands, 2.5F);
    for_each_instruction_set(
        [&] { EXPECT_TRUE(tensors_close(transposed(node.run(), output_order), expected)); });
    bands += expect_bands_match(node, iota(rank), dice);
  }
  EXPECT_GT(bands, 60);
}

TEST(FusedAttention, MaskedRowsAreNanUnlessZerosAreAskedFor) {
  TestNode node{
      "FusedAttention",
      {Tensor::of<float>({2, 1}, {1, 1}), Tensor::of<float>({1, 2}, {1, 1}),
       Tensor::of<float>({2, 1}, {3, 5}), Tensor::of<float>({2, 2}, {-INFINITY, -INFINITY, -INFINITY, 0})}};
  EXPECT_TRUE(tensors_close(node.run(), Tensor::of<float>({2, 1}, {NAN, 5})));
  node.attributes.set("zero_masked_rows", int64_t{1});
  EXPECT_TRUE(tensors_close(node.run(), Tensor::of<float>({2, 1}, {0, 5})));
}

TEST(FusedAttention, CopesWithNoKeysAndWithNoDepth) {
  Dice dice(0);
  for (const Tensors& operands : {Tensors{dice.floats({5, 4}), dice.floats({4, 0}), dice.floats({0, 3})},
                                  Tensors{dice.floats({5, 0}), dice.floats({0, 4}), dice.floats({4, 3})}}) {
    EXPECT_TRUE(tensors_close(TestNode{"FusedAttention", operands}.run(), plain_attention(operands, 1)));
  }
}

}  // namespace
}  // namespace onnxrun::testing
