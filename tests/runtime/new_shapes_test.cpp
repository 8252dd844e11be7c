// One compilation serves many shapes, and never one that it does not suit.
#include <gtest/gtest.h>

#include <algorithm>

#include "graph_builder.h"

namespace onnxrun::testing {
namespace {

const Attributes kFirstAxis{{"axis", int64_t{0}}};

// Runs the graph with each of `sizes` in the place of `sample`, checks the results against the plain path,
// and gives the number of compilations.
size_t compilations_for(GraphBuilder& g, int64_t sample, const Ints& sizes, const Ints& free_axes = {}) {
  Graph source = g.graph();
  source.freedoms.assign(source.inputs.size(), {free_axes});
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(source);
  for (const int64_t size : sizes) {
    const Tensors inputs = g.inputs_resized({{sample, size}});
    Engine plain(options_for(Optimize::Off));
    EXPECT_EQ(find_difference(engine.run(graph, inputs), plain.run(plain.simplify(g.graph()), inputs)), "")
        << size;
  }
  return engine.compilations();
}

bool has_step(const GraphBuilder& g, const std::string& op) {
  return std::ranges::count(run_checked(g, Optimize::Full).plan.steps, op, &StepInfo::op) != 0;
}

GraphBuilder self_attention(int64_t tokens) {
  GraphBuilder g;
  const ValueId x = g.input({1, tokens, 32});
  const auto heads = [&](const Ints& order) {
    const ValueId split = g("Concat", {g.sizes(x, 0, 2), g.ints({4, -1})}, kFirstAxis);
    return g("Transpose", {g("Reshape", {g("MatMul", {x, g.weights({32, 32}, 0.2F)}), split})},
             {{"perm", order}});
  };
  const ValueId queries = heads({0, 2, 1, 3});
  const ValueId depth = g("Cast", {g.sizes(queries, 3, 4)}, {{"to", int64_t{1}}});
  const ValueId scores = g("Div", {g("MatMul", {queries, heads({0, 2, 3, 1})}), g("Sqrt", {depth})});
  const ValueId attended = g("MatMul", {g("Softmax", {scores}), heads({0, 2, 1, 3})});
  g.output(g("Reshape", {g("Transpose", {attended}, {{"perm", Ints{0, 2, 1, 3}}}), g("Shape", {x})}));
  return g;
}

TEST(NewShapes, ADeclaredFreeAxisIsCompiledForOnce) {
  GraphBuilder g = self_attention(11);
  EXPECT_TRUE(has_step(g, "FusedAttention"));
  EXPECT_EQ(compilations_for(g, 11, {11, 4, 8, 32, 2, 57, 11}, {1}), 1);
}

TEST(NewShapes, AnAxisThatIsSeenToChangeBecomesFree) {
  GraphBuilder g = self_attention(11);
  EXPECT_EQ(compilations_for(g, 11, {11, 5, 6, 7, 40, 11}), 2);
}

TEST(NewShapes, SizesOfOneAndZeroGetVariantsOfTheirOwn) {
  GraphBuilder g;
  const ValueId x = g.input({5, 3});
  g.output(g("Add", {g("Squeeze", {g("Relu", {x})}), g.weights({3})}));
  EXPECT_EQ(compilations_for(g, 5, {5, 1, 9, 0, 1, 6}, {0}), 3);
}

TEST(NewShapes, SizesThatAreEqualByChanceDoNotStayTied) {
  GraphBuilder g = self_attention(11);
  EXPECT_LE(compilations_for(g, 11, {8, 4, 32, 9, 10, 12, 13, 14, 15}, {1}), 4);
}

TEST(NewShapes, ABoundThatStopsCoveringItsAxisIsNoticed) {
  GraphBuilder g;
  g.output(g("Neg", {g("Slice", {g.input({5, 3}), g.ints({0}), g.ints({8})})}));
  EXPECT_EQ(compilations_for(g, 5, {5, 8, 9, 20, 7}, {0}), 2);
}

TEST(NewShapes, AnExpansionsConstantsFollowTheSizes) {
  GraphBuilder g;
  const ValueId spread = g("DepthToSpace", {g.input({1, 8, 5, 3})}, {{"blocksize", int64_t{2}}});
  g.output(g("Conv", {spread, g.weights({4, 2, 3, 3})}));
  EXPECT_EQ(compilations_for(g, 5, {5, 6, 17, 9}, {2}), 1);
}

TEST(NewShapes, WhatFollowsACountOfBoxesIsCompiledForAnyCount) {
  Graph source;
  source.inputs = {source.add_value()};
  const ValueId found =
      source.add_node("Cast", {source.add_node("NonZero", source.inputs)}, {{"to", int64_t{1}}});
  source.outputs = {source.add_node("ReduceSum", {found})};
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(source);
  for (int count = 2; count < 20; ++count) {
    std::vector<float> flags(20);
    std::fill_n(flags.begin(), count, 1);
    EXPECT_EQ(*engine.run(graph, {Tensor::list(flags)})[0].data<float>(), count * (count - 1) / 2);
  }
  EXPECT_EQ(engine.compilations(), 3);
}

TEST(NewShapes, AListGrowsInPlaceAndItsOlderFormsKeepTheirValues) {
  GraphBuilder g;
  g.output(g("Concat", {g.input({40}), g.input({1})}, kFirstAxis));
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(g.graph());
  const auto append = [&](const Tensor& list, float value) {
    return engine.run(graph, {list, Tensor::list<float>({value})})[0];
  };
  Tensors lists{g.inputs()[0]};
  for (int step = 0; step < 12; ++step) lists.push_back(append(lists.back(), step));
  EXPECT_EQ(lists[11].data(), lists[12].data());

  const Tensor branch = append(lists[11], -1);
  EXPECT_EQ(branch.values<float>().back(), -1);
  for (int step = 0; step < 12; ++step) EXPECT_EQ(lists[step + 1].values<float>().back(), step);
}

TEST(NewShapes, MemoryStaysFlat) {
  GraphBuilder g = self_attention(11);
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(g.graph());
  for (const int64_t size : {11, 300}) engine.run(graph, g.inputs_resized({{11, size}}));
  const size_t held = engine.account().used();
  for (int64_t size = 2; size < 300; ++size) engine.run(graph, g.inputs_resized({{11, size}}));
  EXPECT_LE(engine.account().used(), held + held / 10);
}

// What the engine holds after running the graph at each of these sizes of its first input's first axis.
std::vector<size_t> memory_after(GraphBuilder& g, const Ints& sizes) {
  Graph source = g.graph();
  source.freedoms = {{Ints{0}}};
  Engine engine(options_for(Optimize::Full));
  const GraphPtr graph = engine.simplify(source);
  std::vector<size_t> held;
  for (const int64_t size : sizes) {
    engine.run(graph, g.inputs_resized({{g.inputs()[0].shape()[0], size}}));
    held.push_back(engine.account().used());
  }
  return held;
}

TEST(NewShapes, PackedSlicesOfAWeightDoNotPileUp) {
  GraphBuilder g;
  const ValueId x = g.input({5});
  g.output(g("MatMul", {x, g("Slice", {g.weights({300, 256}), g.ints({0}), g.sizes(x, 0, 1)})}));
  Ints sizes = iota(300);
  std::ranges::reverse(sizes);
  const std::vector<size_t> held = memory_after(g, sizes);
  EXPECT_LE(held.back(), 10 * held.front());
}

TEST(NewShapes, ALongChainThatFollowsFromSizesIsNotKeptWhole) {
  GraphBuilder g;
  const ValueId x = g.input({5});
  ValueId table = g("Expand", {g.scalar(0.5F), g.sizes(x, 0, 1)});
  for (int step = 0; step < 100; ++step) table = g("Sin", {table});
  g.output(g("Add", {x, table}));
  EXPECT_LE(memory_after(g, {5, 500'000}).back(), size_t{32} << 20);
  EXPECT_LE(compilations_for(g, 5, {5, 100'000, 6, 90'000}, {0}), 2);
}

// Loop(trips, x, w) with the body x <- Tanh(x w) + Relu(outer), which carries w unchanged.
Graph recurrence(int64_t trips) {
  Graph body;
  for (int input = 0; input < 5; ++input) body.inputs.push_back(body.add_value());
  const ValueId product = body.add_node("Tanh", {body.add_node("MatMul", {body.inputs[2], body.inputs[3]})});
  body.outputs = {body.inputs[1], body.add_node("Add", {product, body.add_node("Relu", {body.inputs[4]})}),
                  body.add_node("Identity", {body.inputs[3]})};
  GraphBuilder g;
  const ValueIds inputs{g.constant(Tensor::scalar(trips)), kNoValue, g.input({2, 64}),
                        g.weights({64, 64}, 0.1F)};
  Graph graph = g.graph();
  graph.outputs = {graph.add_node("Loop", inputs, {{"body", std::make_shared<const Graph>(body)}}),
                   graph.add_value()};
  graph.nodes.back().inputs.push_back(inputs[2]);
  graph.nodes.back().captures = 1;
  graph.nodes.back().outputs = graph.outputs;
  return graph;
}

TEST(Loops, CapturingAndLiftingLeaveTheResultsAsTheyWere) {
  for (const int64_t trips : {0, 1, 5}) {
    const auto outputs_at = [&](Optimize level) {
      Engine engine(options_for(level));
      GraphBuilder g;
      g.input({2, 64});
      return engine.run(engine.simplify(recurrence(trips)), g.inputs());
    };
    EXPECT_EQ(find_difference(outputs_at(Optimize::Full), outputs_at(Optimize::Off)), "");
  }
}

}  // namespace
}  // namespace onnxrun::testing
