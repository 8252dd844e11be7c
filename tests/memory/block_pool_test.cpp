#include "memory/block_pool.h"

#include <gtest/gtest.h>

#include "core/system/block_count.h"

namespace onnxrun {
namespace {

TEST(BlockPool, OneArenaGrowsToTheLargest) {
  const int64_t before = net_block_bytes();
  BlockPool pool;
  for (const size_t bytes : {1000, 5000, 2000, 5000}) EXPECT_GE(pool.take_arena(bytes)->size(), bytes);
  EXPECT_EQ(net_block_bytes() - before, 5000);
}

TEST(BlockPool, ABlockInUseIsNotLentAgain) {
  BlockPool pool;
  const auto arena = pool.take_arena(100);
  const auto result = pool.take_result(100);
  EXPECT_NE(pool.take_arena(100)->data(), arena->data());
  EXPECT_NE(pool.take_result(100)->data(), result->data());
}

TEST(BlockPool, ResultsOfOtherSizesDoNotPileUp) {
  const int64_t before = net_block_bytes();
  BlockPool pool;
  for (size_t bytes = 1000; bytes <= 1050; ++bytes) {
    pool.begin_run();
    pool.take_result(bytes);
  }
  EXPECT_EQ(net_block_bytes() - before, 1050);
}

TEST(BlockPool, AResultOutlivesItsPool) {
  const int64_t before = net_block_bytes();
  auto result = BlockPool().take_result(64);
  EXPECT_EQ(net_block_bytes() - before, 64);
  result.reset();
  EXPECT_EQ(net_block_bytes(), before);
}

}  // namespace
}  // namespace onnxrun
