#include "runtime/engine.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "graph_builder.h"
#include "support/samples.h"

namespace onnxrun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

GraphBuilder two_convolutions(int64_t height, int64_t channels = 16) {
  GraphBuilder g;
  ValueId x = g.input({1, 3, height, 64});
  for (const int64_t width : {channels, channels, int64_t{1}}) {
    x = g("Relu",
          {g("Conv", {x, g.weights({width, g.shape(x)[1], 3, 3}, 0.1F)}, {{"pads", Ints{1, 1, 1, 1}}})});
  }
  g.output(x);
  return g;
}

TEST(Engine, ASecondRunAllocatesNoTensorMemory) {
  const GraphBuilder g = two_convolutions(32);
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(g.graph());
  const std::byte* first_result = engine.run(graph, g.inputs())[0].data();

  const size_t held = engine.account().used();
  EXPECT_EQ(engine.run(graph, g.inputs())[0].data(), first_result);
  EXPECT_EQ(engine.account().used(), held);
}

TEST(Engine, PlansForOtherShapesShareTheWeights) {
  GraphBuilder g;
  g.output(g("MatMul", {g.input({64, 512}), g.weights({512, 512})}));
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(g.graph());
  engine.run(graph, g.inputs());

  const int64_t held = engine.account().used();
  for (int64_t rows = 20; rows < 64; ++rows)
    engine.run(graph, {Tensor::zeros(DataType::Float32, {rows, 512})});
  EXPECT_LT(static_cast<int64_t>(engine.account().used()) - held, 512 * 512);
}

TEST(Engine, AnInputThatDecidesAShapeIsPartOfThePlansKey) {
  Graph source;
  source.inputs = {source.add_value(), source.add_value()};
  source.outputs = {source.add_node("Reshape", source.inputs)};
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(source);
  for (const Shape& shape : {Shape{2, 3}, Shape{3, 2}, Shape{2, 3}}) {
    EXPECT_EQ(engine.run(graph, {Tensor::zeros(DataType::Float32, {6}), Tensor::list(shape)})[0].shape(),
              shape);
  }
}

TEST(Engine, WhatFollowsAComputedShapeIsStillFused) {
  Graph source;
  source.inputs = {source.add_value(), source.add_value()};
  const ValueId rows = source.add_node("Compress", source.inputs, {{"axis", int64_t{0}}});
  const ValueId weights = source.add_constant(Tensor::of<float>({1, 2}, {2, -2}));
  source.outputs = {source.add_node("Relu", {source.add_node("MatMul", {rows, weights})})};
  Engine engine(options_for(Optimize::Full));

  Strings ops;
  const Tensors outputs =
      engine.run(engine.simplify(source),
                 {Tensor::of<float>({3, 1}, {1, 2, -3}), Tensor::list<bool>({true, false, true})},
                 [&](const StepInfo& step, auto&&...) { ops.push_back(step.op); });
  EXPECT_TRUE(outputs[0] == Tensor::of<float>({2, 2}, {2, 0, 0, 6}));
  EXPECT_EQ(ops.back(), "Linear");
}

TEST(Engine, PlansShareTheWeightsThatABranchTransposes) {
  Graph branch;
  branch.inputs = {branch.add_value(), branch.add_value()};
  branch.outputs = {
      branch.add_node("MatMul", {branch.inputs[0], branch.add_node("Transpose", {branch.inputs[1]})})};
  const GraphPtr shared = std::make_shared<const Graph>(branch);
  Graph source;
  source.inputs = {source.add_value(), source.add_value()};
  const ValueId weights = source.add_constant(Tensor::zeros(DataType::Float32, {512, 512}));
  source.outputs = {source.add_node("If", {source.inputs[0], source.inputs[1], weights},
                                    {{"then_branch", shared}, {"else_branch", shared}})};
  source.nodes.back().captures = 2;
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(source);
  const auto run = [&](int64_t rows) {
    engine.run(graph, {Tensor::scalar(true), Tensor::zeros(DataType::Float32, {rows, 512})});
  };
  run(8);
  const int64_t held = engine.account().used();
  for (int64_t rows = 2; rows < 8; ++rows) run(rows);
  EXPECT_LT(static_cast<int64_t>(engine.account().used()) - held, 512 * 512);
}

TEST(Engine, ALongChainOfCutsCarriesItsValuesThrough) {
  constexpr int kCuts = 500;
  Graph source;
  source.inputs = {source.add_value()};
  const ValueId one = source.add_constant(Tensor::scalar(1.0F));
  ValueIds sums = source.inputs;
  for (int cut = 0; cut < kCuts; ++cut)
    sums.push_back(source.add_node("Add", {source.add_node("Unique", {sums.back()}), one}));
  source.outputs = {source.add_node("Sub", {sums.back(), sums[100]}), sums[40], one, source.inputs[0],
                    sums[40]};
  Engine engine(options_for(Optimize::Full));
  const Tensor input = Tensor::list<float>({2, 1, 2});
  const Tensor early = Tensor::list<float>({41, 42});
  EXPECT_TRUE((engine.run(engine.simplify(source), {input}) ==
               Tensors{Tensor::list<float>({400, 400}), early, Tensor::scalar(1.0F), input, early}));
}

TEST(Engine, AWeightThatIsComputedIsDroppedOnceItIsPacked) {
  constexpr size_t kBytes = sizeof(float) * 512 * 512;
  GraphBuilder g;
  const ValueId weights = g("Neg", {g("Transpose", {g.weights({512, 512})})});
  g.output(g("MatMul", {g.input({4, 512}), weights}));
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(g.graph());
  EXPECT_EQ(find_difference(engine.run(graph, g.inputs()), run_checked(g, Optimize::Off).outputs), "");
  // The model's own copy, which is not in a file, and the packed one.
  EXPECT_NEAR(engine.account().used(), 2 * kBytes, kBytes / 4.0);
}

TEST(Engine, StopsPackingAtTheLimit) {
  Graph source;
  source.inputs = {source.add_value()};
  const ValueId weights = source.add_constant(Tensor::uninitialized(DataType::Float32, {4096, 4096}));
  source.outputs = {source.add_node("MatMul", {source.inputs[0], weights})};
  Engine engine({.memory_limit = size_t{120} << 20});
  const GraphPtr graph = engine.simplify(source);
  const Tensor input = Tensor::zeros(DataType::Float32, {64, 4096});
  const size_t held = engine.account().used();
  EXPECT_THAT([&] { engine.run(graph, {input}); }, ThrowsMessage<Error>(HasSubstr("the run needs")));
  EXPECT_EQ(engine.account().used(), held);
}

TEST(Engine, RunsThatDoNotFitTogetherTakeTurns) {
  const GraphBuilder g = two_convolutions(512, 32);
  const Outcome alone = run_checked(g, Optimize::Off);
  Engine engine({.optimize = Optimize::Off, .memory_limit = alone.plan.memory_bytes * 11 / 10});
  const GraphPtr graph = engine.simplify(g.graph());
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller)
    callers.emplace_back([&] { EXPECT_TRUE(engine.run(graph, g.inputs()) == alone.outputs); });
}

TEST(Engine, TilesMoreFinelyToFitTheMemoryLimitOrRefuses) {
  const GraphBuilder g = two_convolutions(1024, 32);
  const Outcome whole = run_checked(g, Optimize::Full);
  const auto run_within = [&](size_t limit) {
    Engine engine({.memory_limit = limit});
    const GraphPtr graph = engine.simplify(g.graph());
    return Outcome{engine.run(graph, g.inputs()), engine.stage_for(graph, g.inputs())->info()};
  };
  const Outcome banded = run_within(whole.plan.memory_bytes / 3);
  EXPECT_LE(banded.plan.memory_bytes, whole.plan.memory_bytes / 3);
  EXPECT_EQ(find_difference(banded.outputs, whole.outputs), "");
  EXPECT_THAT([&] { run_within(500'000); }, ThrowsMessage<Error>(HasSubstr("the run needs")));
}

}  // namespace
}  // namespace onnxrun::testing
