#include "memory/planner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "core/shape.h"
#include "core/system/storage.h"

namespace onnxrun {
namespace {

#ifdef ONNXRUN_CHECKED
constexpr size_t kGuardBytes = kAlignment;  // poisoned, so that an overrun into a neighbour is seen
#else
constexpr size_t kGuardBytes = 0;
#endif

using Order = std::vector<int32_t>;

Order order_by(size_t count, auto key) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

// For each buffer, those that are alive with it; nothing if there are so many pairs that time would be
// quadratic.
std::optional<std::vector<Order>> find_conflicts(std::span<const Lifetime> buffers, const Order& by_start) {
  int64_t budget = 2'000'000 + 16 * std::ssize(buffers);
  std::vector<Order> conflicts(buffers.size());
  Order alive;
  for (const int32_t index : by_start) {
    std::erase_if(alive, [&](int32_t other) { return buffers[other].last < buffers[index].first; });
    budget -= std::ssize(alive);
    if (budget < 0) return std::nullopt;
    for (const int32_t other : alive) conflicts[other].push_back(index);
    conflicts[index] = alive;
    alive.push_back(index);
  }
  return conflicts;
}

// Puts each buffer in turn into the tightest gap among its conflicts, or else above them.
ArenaLayout place_best_fit(std::span<const Lifetime> buffers, const std::vector<Order>& conflicts,
                           const Order& order) {
  constexpr size_t kUnplaced = SIZE_MAX;
  ArenaLayout layout{std::vector(buffers.size(), kUnplaced)};
  std::vector<std::pair<size_t, size_t>> taken;
  for (const int32_t index : order) {
    taken.clear();
    for (const int32_t other : conflicts[index]) {
      const size_t offset = layout.offsets[other];
      if (offset != kUnplaced) taken.emplace_back(offset, offset + buffers[other].bytes);
    }
    std::ranges::sort(taken);

    size_t top = 0;
    size_t best = kUnplaced;
    size_t best_gap = SIZE_MAX;
    for (const auto& [begin, end] : taken) {
      if (begin >= top + buffers[index].bytes && begin - top < best_gap) {
        best = top;
        best_gap = begin - top;
      }
      top = std::max(top, end);
    }
    layout.offsets[index] = std::min(best, top);
    layout.arena_bytes = std::max(layout.arena_bytes, layout.offsets[index] + buffers[index].bytes);
  }
  return layout;
}

// Greedy by size is usually at the bound. Where it is not, the buffers that stick out go earlier in the next
// try, and then long-lived buffers do.
ArenaLayout place_by_size(std::span<const Lifetime> buffers, const std::vector<Order>& conflicts,
                          size_t bound) {
  int64_t work = 1;
  for (const Order& list : conflicts) work += 1 + std::ssize(list);
  // A plan that moves more memory runs for longer, and so is worth more thought.
  const int64_t tries = std::clamp<int64_t>((200'000 + bound / 200) / work, 1, 40);
  const size_t good_enough = bound + bound / 100;

  ArenaLayout best{.arena_bytes = SIZE_MAX};
  for (const double weight_of_time : {0.0, 0.5, 1.0, 3.0}) {
    std::vector<double> priority;
    for (const Lifetime& buffer : buffers) {
      priority.push_back(buffer.bytes * std::pow(buffer.last - buffer.first + 1, weight_of_time));
    }
    for (int64_t attempt = 0; attempt < tries && best.arena_bytes > good_enough; ++attempt) {
      const Order order = order_by(buffers.size(), [&](int32_t index) { return -priority[index]; });
      ArenaLayout layout = place_best_fit(buffers, conflicts, order);
      for (const int32_t index : order) {
        if (layout.offsets[index] + buffers[index].bytes > good_enough) priority[index] *= 1.5;
      }
      if (layout.arena_bytes < best.arena_bytes) best = std::move(layout);
    }
  }
  return best;
}

// For graphs with thousands of values alive at once: a dead buffer's place goes to the next one that fits in
// it.
ArenaLayout place_in_time_order(std::span<const Lifetime> buffers, const Order& by_start) {
  ArenaLayout layout{std::vector<size_t>(buffers.size())};
  std::multimap<size_t, size_t> free_by_size;
  std::multimap<int32_t, std::pair<size_t, size_t>> taken_until;
  for (const int32_t index : by_start) {
    const Lifetime& buffer = buffers[index];
    for (; !taken_until.empty() && taken_until.begin()->first < buffer.first;
         taken_until.erase(taken_until.begin())) {
      free_by_size.insert(taken_until.begin()->second);
    }
    std::pair place{buffer.bytes, layout.arena_bytes};
    if (const auto found = free_by_size.lower_bound(buffer.bytes); found != free_by_size.end()) {
      place = *found;
      free_by_size.erase(found);
    } else {
      layout.arena_bytes += buffer.bytes;
    }
    layout.offsets[index] = place.second;
    taken_until.emplace(buffer.last, place);
  }
  return layout;
}

}  // namespace

size_t live_peak(std::span<const Lifetime> buffers) {
  Ints changes;
  for (const Lifetime& buffer : buffers) {
    if (buffer.last + 2 > std::ssize(changes)) changes.resize(buffer.last + 2);
    changes[buffer.first] = checked_add(changes[buffer.first], buffer.bytes);
    changes[buffer.last + 1] -= buffer.bytes;
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (const int64_t change : changes) {
    live = checked_add(live, change);
    peak = std::max(peak, live);
  }
  return peak;
}

std::optional<ArenaLayout> ArenaPlanner::restack(std::span<const Lifetime> buffers) {
  const auto same_life = [](const Lifetime& a, const Lifetime& b) {
    return a.first == b.first && a.last == b.last;
  };
  if (!std::ranges::equal(buffers, buffers_, same_life)) return std::nullopt;
  ArenaLayout layout{std::vector<size_t>(buffers.size())};
  std::vector<size_t> tops(buffers.size());  // 0 until a buffer is placed
  for (const int32_t index : upwards_) {
    for (const int32_t other : conflicts_[index])
      layout.offsets[index] = std::max(layout.offsets[index], tops[other]);
    tops[index] = layout.offsets[index] + buffers[index].bytes;
    layout.arena_bytes = std::max(layout.arena_bytes, tops[index]);
  }
  return layout;
}

ArenaLayout ArenaPlanner::plan(std::vector<Lifetime> buffers) {
  constexpr size_t kHarmlessWaste = size_t{1} << 20;
  int64_t total = 0;
  for (Lifetime& buffer : buffers) {
    buffer.bytes = round_up(buffer.bytes, kAlignment) + kGuardBytes;
    total = checked_add(total, buffer.bytes);  // so that no offset can overflow
  }
  const size_t bound = live_peak(buffers);
  std::optional<ArenaLayout> layout = restack(buffers);
  if (!layout || layout->arena_bytes > bound + bound / 10 + kHarmlessWaste) {
    const Order by_start = order_by(buffers.size(), [&](int32_t index) { return buffers[index].first; });
    auto conflicts = find_conflicts(buffers, by_start);
    layout = conflicts ? place_by_size(buffers, *conflicts, bound) : place_in_time_order(buffers, by_start);
    if (conflicts) {
      conflicts_ = std::move(*conflicts);
      upwards_ = order_by(buffers.size(), [&](int32_t index) { return layout->offsets[index]; });
      buffers_ = std::move(buffers);
    }
  }
  layout->live_peak_bytes = bound;
  return std::move(*layout);
}

}  // namespace onnxrun
