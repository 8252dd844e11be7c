#include "memory/block_pool.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "core/system/account.h"

namespace onnxrun {
namespace {

constexpr size_t kSlack = 8;  // a block for a size that changes is larger by one part in so many

struct Entry {
  explicit Entry(size_t bytes) : block(bytes) {}

  Block block;
  uint64_t run = 0;   // the last that took it
  size_t filled = 0;  // the bytes that results hold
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

struct BlockPool::Shelves {
  std::mutex mutex;
  Entries idle_arenas;
  Entries idle_results;
  Entries lent;
  uint64_t run = 0;
};

// The deleter of a block that is lent.
struct BlockPool::Return {
  std::shared_ptr<Shelves> shelves;
  Entries* shelf;
  Entries::iterator entry;

  std::shared_ptr<const Block> lend(std::unique_lock<std::mutex> lock) && {
    entry->run = shelves->run;
    shelves->lent.splice(shelves->lent.end(), *shelf, entry);
    lock.unlock();
    const Block* block = &entry->block;
    return {block, std::move(*this)};
  }

  void operator()(const Block* /*block*/) const {
    const std::scoped_lock lock(shelves->mutex);
    shelf->splice(shelf->end(), shelves->lent, entry);
  }
};

BlockPool::BlockPool() : shelves_(std::make_shared<Shelves>()) {}

std::shared_ptr<const Block> BlockPool::take_arena(size_t bytes) {
  std::unique_lock lock(shelves_->mutex);
  Entries& idle = shelves_->idle_arenas;
  auto found = std::ranges::find_if(idle, [&](const Entry& entry) { return entry.block.size() >= bytes; });
  if (found == idle.end()) {
    // An arena that has been outgrown by a little will be again.
    const bool creeps = !idle.empty() && idle.back().block.size() > bytes - bytes / kSlack;
    idle.clear();
    const Account* account = Account::current().get();
    const bool has_room = account == nullptr || account->allows(account->used() + 2 * bytes);
    found = idle.emplace(idle.end(), creeps && has_room ? bytes + bytes / kSlack : bytes);
  }
  return Return{shelves_, &idle, found}.lend(std::move(lock));
}

std::shared_ptr<const Block> BlockPool::take_result(size_t bytes) { return take_result(bytes, 0); }

std::shared_ptr<const Block> BlockPool::take_result(size_t bytes, size_t spare_bytes) {
  std::unique_lock lock(shelves_->mutex);
  Entries& idle = shelves_->idle_results;
  constexpr size_t kMostExcess = 4;
  auto found = idle.end();
  for (auto entry = idle.begin(); entry != idle.end(); ++entry) {
    const size_t size = entry->block.size();
    if (size < bytes || size > kMostExcess * bytes || (found != idle.end() && size >= found->block.size()))
      continue;
    found = entry;
    if (size <= bytes + bytes / kSlack) break;
  }
  if (found == idle.end()) {
    idle.remove_if([&](const Entry& entry) { return entry.run != shelves_->run; });
    trim(idle);
    const Account::Scope uncharged(nullptr);
    // Pages that are never touched cost nothing.
    found = idle.emplace(idle.end(), bytes + std::max(spare_bytes, shelves_->run > 1 ? bytes / kSlack : 0));
  }
  found->filled = bytes;
  return Return{shelves_, &idle, found}.lend(std::move(lock));
}

std::shared_ptr<const Block> BlockPool::extend(const Tensor& start, size_t bytes) {
  const Return* loan = std::get_deleter<Return>(start.storage());
  if (loan == nullptr || loan->shelves != shelves_) return take_result(bytes);
  {
    const std::scoped_lock lock(shelves_->mutex);
    Entry& entry = *loan->entry;
    if (start.data() == entry.block.data() && start.bytes() == entry.filled && bytes <= entry.block.size()) {
      entry.filled = bytes;
      return {start.storage(), &entry.block};
    }
  }
  return take_result(bytes, bytes / 2);
}

size_t BlockPool::idle_bytes() const {
  const std::scoped_lock lock(shelves_->mutex);
  size_t bytes = 0;
  for (const Entry& entry : shelves_->idle_arenas) bytes += entry.block.size();
  return bytes;
}

void BlockPool::free_idle() {
  const std::scoped_lock lock(shelves_->mutex);
  shelves_->idle_arenas.clear();
  shelves_->idle_results.clear();
}

void BlockPool::begin_run() {
  const std::scoped_lock lock(shelves_->mutex);
  ++shelves_->run;
}

}  // namespace onnxrun
