#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "graph_builder.h"
#include "plan_verifier.h"

namespace onnxrun::testing {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kCount = 1 << 16;

size_t arena_in_tensors(const GraphBuilder& g) {
  return run_checked(g, Optimize::Off).plan.arena_bytes / (kCount * sizeof(float));
}

ValueId total(GraphBuilder& g, ValueId x) { return g("ReduceMax", {x}); }

TEST(Placement, AChainOfElementwiseStepsAndViewsWorksInPlace) {
  GraphBuilder g;
  const ValueId reshaped = g("Reshape", {g("Neg", {g.input({kCount})}), g.ints({4, -1})});
  g.output(total(g, g("Tanh", {g("Relu", {reshaped})})));
  EXPECT_EQ(arena_in_tensors(g), 1);
}

TEST(Placement, AValueThatIsReadLaterIsNotOverwritten) {
  GraphBuilder g;
  const ValueId x = g("Neg", {g.input({kCount})});
  g.output(total(g, g("Add", {g("Relu", {x}), x})));
  EXPECT_EQ(arena_in_tensors(g), 2);
}

TEST(Placement, PartsAreComputedInsideTheirConcatenation) {
  GraphBuilder g;
  const ValueId x = g.input({kCount});
  g.output(total(g, g("Concat", {g("Neg", {x}), g("Relu", {x})}, {{"axis", int64_t{0}}})));
  EXPECT_EQ(arena_in_tensors(g), 2);
}

TEST(Placement, AConcatenationIsNotOverwrittenWhileAPartIsNeeded) {
  GraphBuilder g;
  const ValueId x = g.input(Tensor::list<float>({1, -2}));
  const ValueId part = g("Neg", {x});
  g.output(g("Relu", {g("Concat", {part, g("Abs", {x})}, {{"axis", int64_t{0}}})}));
  g.output(g("Neg", {part}));
  EXPECT_TRUE(run_checked(g, Optimize::Off).outputs ==
              (Tensors{Tensor::list<float>({0, 2, 1, 2}), Tensor::list<float>({1, -2})}));
}

TEST(PlanVerifier, CatchesAnOverlap) {
  GraphBuilder g;
  const ValueId x = g("Neg", {g.input({kCount})});
  g.output(total(g, g("Add", {g("Relu", {x}), x})));
  Engine engine(options_for(Optimize::Off));
  const auto stage = engine.stage_for(engine.simplify(g.graph()), g.inputs());
  const Plan& plan = stage->plan();

  Placement wrong = plan.placement();
  wrong.values[plan.graph().nodes[1].outputs[0]] = wrong.values[plan.graph().nodes[0].outputs[0]];
  EXPECT_THAT(find_placement_fault(plan.graph(), plan.steps(), wrong), HasSubstr("overwrites"));
}

TEST(Schedule, FinishesOneBranchBeforeStartingTheNext) {
  GraphBuilder g;
  ValueIds wide;
  for (int branch = 0; branch < 6; ++branch) wide.push_back(g("Expand", {g.input({1}), g.ints({kCount})}));
  for (const ValueId id : wide) g.output(total(g, id));
  EXPECT_EQ(arena_in_tensors(g), 6);
  EXPECT_EQ(run_checked(g, Optimize::Full).plan.arena_bytes / (kCount * sizeof(float)), 1);
}

}  // namespace
}  // namespace onnxrun::testing
