#include "memory/planner.h"

#include <gtest/gtest.h>

#include <random>

#include "core/error.h"
#include "core/system/storage.h"

namespace onnxrun {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

void expect_sound(const std::vector<Lifetime>& buffers, const ArenaLayout& layout) {
  for (size_t a = 0; a < buffers.size(); ++a) {
    ASSERT_EQ(layout.offsets[a] % kAlignment, 0);
    ASSERT_LE(layout.offsets[a] + buffers[a].bytes, layout.arena_bytes);
    for (size_t b = 0; b < a; ++b) {
      const bool together = buffers[a].first <= buffers[b].last && buffers[b].first <= buffers[a].last;
      const bool overlap =
          std::max(layout.offsets[a], layout.offsets[b]) <
          std::min(layout.offsets[a] + buffers[a].bytes, layout.offsets[b] + buffers[b].bytes);
      if (together && overlap) FAIL() << "buffers " << a << " and " << b << " overlap";
    }
  }
}

std::vector<Lifetime> random_buffers(int count, int steps, int longest, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<Lifetime> buffers;
  for (int i = 0; i < count; ++i) {
    const auto first = static_cast<int32_t>(random() % steps);
    buffers.push_back({random() % 100'000, first, first + static_cast<int32_t>(random() % longest)});
  }
  return buffers;
}

TEST(Planner, LivePeakCountsBothEndsOfALifetime) {
  EXPECT_EQ(live_peak(std::vector<Lifetime>{{10, 0, 1}, {20, 1, 2}, {5, 2, 3}, {28, 4, 4}}), 30);
}

TEST(Planner, AChainNeedsItsLargestPair) {
  const ArenaLayout layout = ArenaPlanner().plan(
      std::vector<Lifetime>{{4 * kMiB, 0, 1}, {8 * kMiB, 1, 2}, {2 * kMiB, 2, 3}, {6 * kMiB, 3, 4}});
  EXPECT_EQ(layout.arena_bytes / kMiB, 12);
}

TEST(Planner, UsesTheGapBeforeTheFirstBlock) {
  const ArenaLayout layout =
      ArenaPlanner().plan(std::vector<Lifetime>{{8 * kMiB, 0, 0}, {4 * kMiB, 0, 1}, {3 * kMiB, 1, 1}});
  EXPECT_EQ(layout.offsets[2], 0);
}

TEST(Planner, LiveBuffersNeverOverlap) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    const std::vector<Lifetime> buffers = random_buffers(100, 80, 6, seed);
    const ArenaLayout layout = ArenaPlanner().plan(buffers);
    expect_sound(buffers, layout);
    EXPECT_GE(layout.arena_bytes, layout.live_peak_bytes);
    EXPECT_LE(layout.arena_bytes, 1.1 * layout.live_peak_bytes);
  }
}

TEST(Planner, CopesWithThousandsAliveAtOnce) {
  const std::vector<Lifetime> buffers = random_buffers(4000, 10, 6, 1);
  const ArenaLayout layout = ArenaPlanner().plan(buffers);
  expect_sound(buffers, layout);
  EXPECT_LE(layout.arena_bytes, 1.5 * layout.live_peak_bytes);
}

TEST(Planner, RefusesSizesThatOverflow) {
  EXPECT_THROW(ArenaPlanner().plan(std::vector<Lifetime>(8, {size_t{1} << 61, 0, 0})), Error);
}

}  // namespace
}  // namespace onnxrun
