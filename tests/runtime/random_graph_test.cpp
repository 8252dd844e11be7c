// The optimiser against the plain path. ONNXRUN_SEEDS=FIRST-LAST runs other seeds than the usual few hundred.
#include "random_graph.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <set>
#include <sstream>

#include "core/log.h"
#include "core/system/thread_pool.h"

namespace onnxrun::testing {
namespace {

Range seeds(int64_t usual_count) {
  Range range{0, usual_count};
  if (const char* text = std::getenv("ONNXRUN_SEEDS")) {
    char dash = 0;
    std::istringstream(text) >> range.begin >> dash >> range.end;
    ++range.end;
  }
  return range;
}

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
