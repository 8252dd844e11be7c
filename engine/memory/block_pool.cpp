#include "memory/block_pool.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace onnxrun {
namespace {

struct Entry {
  explicit Entry(size_t bytes) : block(bytes) {}

  Block block;
  uint64_t run = 0;  // the last that took it
};

// Entries move between lists by splicing, so giving one back cannot fail.
using Entries = std::list<Entry>;

// A Loop whose values grow would otherwise leave a block of every size behind.
void trim(Entries& idle) {
  constexpr size_t kMostBlocks = 256;
  constexpr size_t kMostBytes = size_t{128} << 20;
  size_t bytes = 0;
  for (const Entry& entry : idle) bytes += entry.block.size();
  while (idle.size() > kMostBlocks || (!idle.empty() && bytes > kMostBytes)) {
    bytes -= idle.front().block.size();
    idle.pop_front();
  }
}

}  // namespace

struct BlockPool::Shelves : std::enable_shared_from_this<Shelves> {
  std::mutex mutex;
  Entries idle_arenas;
  Entries idle_results;
  Entries lent;
  uint64_t run = 0;

  std::shared_ptr<const Block> lend(Entries& shelf, Entries::iterator entry,
                                    std::unique_lock<std::mutex> lock) {
    entry->run = run;
    lent.splice(lent.end(), shelf, entry);
    lock.unlock();
    return {&entry->block, [self = shared_from_this(), &shelf, entry](const Block*) {
              const std::scoped_lock returning(self->mutex);
              shelf.splice(shelf.end(), self->lent, entry);
            }};
  }
};

BlockPool::BlockPool() : shelves_(std::make_shared<Shelves>()) {}

std::shared_ptr<const Block> BlockPool::take_arena(size_t bytes) {
  std::unique_lock lock(shelves_->mutex);
  Entries& idle = shelves_->idle_arenas;
  auto found = std::ranges::find_if(idle, [&](const Entry& entry) { return entry.block.size() >= bytes; });
  if (found == idle.end()) {
    idle.clear();
    found = idle.emplace(idle.end(), bytes);
  }
  return shelves_->lend(idle, found, std::move(lock));
}

std::shared_ptr<const Block> BlockPool::take_result(size_t bytes) {
  std::unique_lock lock(shelves_->mutex);
  Entries& idle = shelves_->idle_results;
  auto found = std::ranges::find_if(idle, [&](const Entry& entry) { return entry.block.size() == bytes; });
  if (found == idle.end()) {
    idle.remove_if([&](const Entry& entry) { return entry.run != shelves_->run; });
    trim(idle);
    found = idle.emplace(idle.end(), bytes);
  }
  return shelves_->lend(idle, found, std::move(lock));
}

void BlockPool::begin_run() {
  const std::scoped_lock lock(shelves_->mutex);
  ++shelves_->run;
}

}  // namespace onnxrun
