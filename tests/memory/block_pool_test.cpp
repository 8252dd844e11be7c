#include "memory/block_pool.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/system/account.h"

namespace onnxrun {
namespace {

TEST(BlockPool, OneArenaGrowsToTheLargest) {
  const auto account = std::make_shared<Account>(1 << 20);
  const Account::Scope scope(account);
  BlockPool pool;
  for (const size_t bytes : {1000, 5000, 2000, 5000}) EXPECT_GE(pool.take_arena(bytes)->size(), bytes);
  EXPECT_EQ(account->used(), 5000);
  pool.free_idle();
  EXPECT_EQ(account->used(), 0);
}

TEST(BlockPool, ABlockInUseIsNotLentAgain) {
  BlockPool pool;
  const auto arena = pool.take_arena(100);
  const auto result = pool.take_result(100);
  EXPECT_NE(pool.take_arena(100)->data(), arena->data());
  EXPECT_NE(pool.take_result(100)->data(), result->data());
}

TEST(BlockPool, AResultBlockServesNearbySizesAndNoOthers) {
  BlockPool pool;
  pool.begin_run();
  pool.begin_run();
  const size_t size = pool.take_result(1000)->size();
  for (size_t bytes = 1000; bytes <= 1050; ++bytes) {
    pool.begin_run();
    EXPECT_EQ(pool.take_result(bytes)->size(), size);
  }
  EXPECT_LT(pool.take_result(100)->size(), 150);
}

TEST(BlockPool, AResultOutlivesItsPool) {
  const auto result = BlockPool().take_result(64);
  std::fill_n(result->data(), 64, std::byte{1});
  EXPECT_EQ(result->data()[63], std::byte{1});
}

TEST(BlockPool, ExtendsAResultOnceAndCopiesForASecondBranch) {
  BlockPool pool;
  const auto tensor_in = [](const std::shared_ptr<const Block>& block, int64_t size) {
    return Tensor({DataType::UInt8, {size}}, block->data(), block);
  };
  const Tensor first = tensor_in(pool.take_result(100), 100);
  const Tensor second = tensor_in(pool.extend(first, 110), 110);
  EXPECT_EQ(pool.extend(second, 120)->data(), second.data());
  EXPECT_NE(pool.extend(second, 120)->data(), second.data());
}

}  // namespace
}  // namespace onnxrun
