// The optimiser against the plain path. ONNXRUN_SEEDS=FIRST-LAST runs other seeds than the usual few hundred.
#include "random_graph.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "core/log.h"
#include "core/system/thread_pool.h"
#include "plan_verifier.h"

namespace onnxrun::testing {
namespace {

// Gives the operators of the optimised plan.
std::multiset<std::string> expect_agreement(const GraphBuilder& graph, int64_t seed, size_t band_bytes) {
  SCOPED_TRACE(format("seed {}\n{}", seed, graph.listing()));
  set_log_sink([](Severity, const std::string&) {});
  std::multiset<std::string> ops;
  try {
    const Outcome plain = run_checked(graph, Optimize::Off);
    const Outcome fast = run_checked(graph, seed % 4 == 0 ? Optimize::Direct : Optimize::Full, band_bytes);
    EXPECT_EQ(find_difference(fast.outputs, plain.outputs), "");
    for (const StepInfo& step : fast.plan.steps) ops.insert(step.op);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
  return ops;
}

TEST(RandomGraphs, AgreeWithThePlainPath) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  std::set<std::string> seen;
  const Range range = seeds(600);
  for (int64_t seed = range.begin; seed < range.end; ++seed) {
    const auto ops = expect_agreement(random_graph(seed), seed, seed % 3 == 0 ? 256 : kUsualBandBytes);
    seen.insert(ops.begin(), ops.end());
  }
  if (range.size() < 600) return;
  for (const char* op :
       {"FusedConv", "FusedConvTranspose", "FusedAttention", "FusedElementwise", "Linear", "ParallelLinear",
        "LayerNormalization", "ChannelsLastMaxPool", "ChannelsLastCol2Im"}) {
    EXPECT_TRUE(seen.contains(op)) << "no graph reached " << op;
  }
}

TEST(RandomGraphs, AgreeOnNanInfinityAndHugeValues) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  constexpr float kOddValues[] = {NAN, INFINITY, -INFINITY, 1e30F, -1e30F};
  const Range range = seeds(500);
  for (int64_t seed = range.begin; seed < range.end; ++seed) {
    GraphBuilder graph = seed % 7 == 0 ? random_chain(seed) : random_graph(seed);
    graph.plant(kOddValues[seed % std::size(kOddValues)]);
    expect_agreement(graph, seed, seed % 3 == 0 ? 256 : kUsualBandBytes);
  }
}

// Changes the batch and the sizes after the channels. One axis is 1 on turn 2, and 0 on turn 4.
Tensors inputs_for_turn(GraphBuilder& graph, int turn, std::mt19937& random) {
  const Shape first = graph.inputs()[0].shape();
  std::map<int64_t, int64_t> sizes;
  for (size_t axis = 0; axis < first.size(); ++axis) {
    if (axis != 1 && first[axis] > 1 && first[axis] != first[1] && random() % 3 != 0)
      sizes[first[axis]] = random() % 2 == 0 ? 2 * first[axis] : 2 + random() % (axis == 0 ? 3 : 14);
  }
  if (turn == 2 || turn == 4) sizes[first[random() % 2 == 0 ? 0 : first.size() - 1]] = turn == 2 ? 1 : 0;
  return graph.inputs_resized(turn == 0 ? std::map<int64_t, int64_t>() : sizes);
}

TEST(RandomGraphs, AgreeAtOneShapeAfterAnother) {
  constexpr int kTurns = 7;
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  set_log_sink([](Severity, const std::string&) {});
  const Range range = seeds(400);
  int64_t rebound = 0;
  for (int64_t seed = range.begin; seed < range.end; ++seed) {
    GraphBuilder builder = random_graph(seed);
    SCOPED_TRACE(format("seed {}\n{}", seed, builder.listing()));
    Graph source = builder.graph();
    for (const Tensor& input : seed % 2 == 0 ? builder.inputs() : Tensors())
      source.freedoms.push_back({iota(input.rank())});
    Engine engine(options_for(seed % 8 < 7 ? Optimize::Full : Optimize::Off),
                  seed % 5 == 0 ? 4096 : kUsualBandBytes);
    const GraphPtr graph = engine.simplify(source);

    std::mt19937 random(seed);
    std::set<Shape> seen;
    for (int turn = 0; turn < kTurns; ++turn) {
      const Tensors inputs = inputs_for_turn(builder, turn, random);
      SCOPED_TRACE(format("turn {} at {}", turn, inputs[0].shape()));
      const std::optional<Tensors> expected = plain_outputs(builder.graph(), inputs);
      const size_t compilations = engine.compilations();
      try {
        const Tensors outputs = engine.run(graph, inputs);
        ASSERT_TRUE(expected) << "only the plain path refuses";
        EXPECT_EQ(find_difference(outputs, *expected), "");
        const auto stage = engine.stage_for(graph, inputs);
        EXPECT_EQ(
            find_placement_fault(stage->plan().graph(), stage->plan().steps(), stage->plan().placement()),
            "");
        rebound += seen.insert(inputs[0].shape()).second && engine.compilations() == compilations ? 1 : 0;
      } catch (const Error& error) {
        EXPECT_FALSE(expected) << error.what();
      }
    }
  }
  EXPECT_GE(rebound, range.size() / 2) << "too few new shapes were served by an earlier compilation";
}

TEST(RandomChains, AgreeWithThePlainPathInTinyBands) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  const Range range = seeds(200);
  int64_t overlapping = 0;
  for (int64_t seed = range.begin; seed < range.end; ++seed) {
    overlapping += expect_agreement(random_chain(seed), seed, 64 << seed % 7).contains("Copy") ? 1 : 0;
  }
  EXPECT_GE(overlapping, range.size() / 4) << "too few chains carried rows from one band to the next";
}

}  // namespace
}  // namespace onnxrun::testing
