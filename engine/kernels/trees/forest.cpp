// Rows find their leaves in one of two ways. Through a small tree they sweep: every row meets every node, a
// vector at a time, and nothing is gathered. Through a large one they walk, each a step in turn, so that no
// step waits.
#include "kernels/trees/forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "core/system/threads.h"
#include "kernels/simd/lanes.h"
#include "kernels/trees/order_key.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/trees/forest.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kMostRows = Forest::kMostRows;
using CodeTag = hn::CappedTag<int32_t, kMostLanes>;
using Codes = hn::Vec<CodeTag>;

// The rows may be past the last one given: whatever their codes, they end on a leaf.
void sweep(const Forest::Node* nodes, Forest::Tree tree, const int32_t* codes, int64_t count,
           int32_t* leaves) {
  const CodeTag d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t row = 0; row < count; row += 4 * lanes) {
    Codes first = hn::Set(d, tree.root);
    Codes second = first;
    Codes third = first;
    Codes fourth = first;
    Codes here = first;
    for (int32_t index = tree.root; index >= tree.lowest; --index, here = hn::Sub(here, hn::Set(d, 1))) {
      const Forest::Node& node = nodes[index];
      const Codes bound = hn::Set(d, node.bound);
      const Codes low = hn::Set(d, node.next[0]);
      const Codes high = hn::Set(d, node.next[1]);
      const auto step = [&](Codes at, int64_t vector) HWY_ATTR {
        const auto is_high = hn::Gt(hn::LoadU(d, codes + node.codes + row + vector * lanes), bound);
        return hn::IfThenElse(hn::Eq(at, here), hn::IfThenElse(is_high, high, low), at);
      };
      first = step(first, 0);
      second = step(second, 1);
      third = step(third, 2);
      fourth = step(fourth, 3);
    }
    hn::StoreU(first, d, leaves + row);
    hn::StoreU(second, d, leaves + row + lanes);
    hn::StoreU(third, d, leaves + row + 2 * lanes);
    hn::StoreU(fourth, d, leaves + row + 3 * lanes);
  }
}

constexpr int64_t kTreesAtOnce = 8;

// Rows on their way through trees. A place is where a leaf goes: the tree's number times kMostRows, plus the
// row's.
struct Walkers {
  using List = std::array<int32_t, kTreesAtOnce * kMostRows + kMostLanes>;

  List at;
  List places;
  int64_t count = 0;
};

// Appends the chosen lanes to lists that have `count` entries, and returns their new length.
HWY_INLINE int64_t append(Walkers& walkers, int64_t count, Codes at, Codes places, hn::Mask<CodeTag> chosen) {
  hn::CompressStore(at, chosen, CodeTag(), &walkers.at[count]);
  return count + static_cast<int64_t>(hn::CompressStore(places, chosen, CodeTag(), &walkers.places[count]));
}

// Stepping and sorting out those who have arrived are passes of their own, or each store would wait for a
// step.
void walk(const Forest::Node* nodes, Walkers& walkers, const int32_t* codes, int32_t* leaves) {
  const CodeTag d;
  Walkers arrived;
  while (walkers.count > 0) {
    const int64_t count = walkers.count;
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) {
      const Forest::Node& node = nodes[walkers.at[i]];
      walkers.at[i] =
          node.next[static_cast<int>(codes[node.codes + (walkers.places[i] & (kMostRows - 1))] > node.bound)];
    }
    int64_t kept = 0;
    int64_t done = arrived.count;
    for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(d))) {
      const Codes at = hn::LoadU(d, &walkers.at[i]);
      const Codes places = hn::LoadU(d, &walkers.places[i]);
      const auto is_walker = hn::FirstN(d, count - i);
      done = append(arrived, done, at, places, hn::And(hn::IsNegative(at), is_walker));
      kept = append(walkers, kept, at, places, hn::AndNot(hn::IsNegative(at), is_walker));
    }
    walkers.count = kept;
    arrived.count = done;
  }
  for (int64_t i = 0; i < arrived.count; ++i) leaves[arrived.places[i]] = arrived.at[i];
}

// A sweep takes about a cycle for each node and vector, and a walk three for each level and row.
bool prefers_sweep(Forest::Tree tree, int64_t count) {
  if (tree.root < 0) return true;
  const auto lanes = static_cast<int64_t>(hn::Lanes(CodeTag()));
  const auto size = static_cast<uint32_t>(tree.root - tree.lowest + 1);
  const auto levels = static_cast<int64_t>(std::bit_width(size)) + 1;
  return size * round_up(count, 4 * lanes) / lanes <= 3 * levels * count;
}

// Calls `tally(leaves)` for each tree in turn.
void find_leaves(const Forest::Node* nodes, std::span<const Forest::Tree> trees, const int32_t* codes,
                 int64_t count, Callback<const int32_t*> tally) {
  std::array<int32_t, kTreesAtOnce * kMostRows> leaves;
  Walkers walkers;
  for (int64_t first = 0; first < std::ssize(trees); first += kTreesAtOnce) {
    const auto some = trees.subspan(first, std::min(kTreesAtOnce, std::ssize(trees) - first));
    for (size_t i = 0; i < some.size(); ++i) {
      if (prefers_sweep(some[i], count)) {
        sweep(nodes, some[i], codes, count, &leaves[i * kMostRows]);
        continue;
      }
      std::fill_n(&walkers.at[walkers.count], count, some[i].root);
      std::iota(&walkers.places[walkers.count], &walkers.places[walkers.count + count],
                static_cast<int32_t>(i * kMostRows));
      walkers.count += count;
    }
    walk(nodes, walkers, codes, leaves.data());
    for (size_t i = 0; i < some.size(); ++i) tally(&leaves[i * kMostRows]);
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(find_leaves);

void Forest::encode(const void* rows, int64_t stride, int64_t count, int32_t* codes) const {
  const auto encode_column = [&](const auto* values, int32_t missing, const auto& code_of) {
    for (int64_t row = 0; row < count; ++row) {
      const auto value = values[row * stride];
      const auto code = static_cast<int32_t>(code_of(order_key(value)));
      codes[row] = std::isnan(value) ? missing : code;
    }
    codes += kMostRows;
  };
  for (const Column& column : columns_) {
    if (narrow_) {
      encode_column(static_cast<const float*>(rows) + column.feature, column.missing, std::identity());
    } else {
      encode_column(static_cast<const double*>(rows) + column.feature, column.missing, [&](int64_t key) {
        return std::ranges::lower_bound(column.bounds, key) - column.bounds.begin();
      });
    }
  }
}

void Forest::tally(const int32_t* leaves, int64_t count, double* scores) const {
  const Vote* votes = votes_.data();
  const int64_t targets = targets_;
  const auto for_each_vote = [&](const auto& merge) {
    for (int64_t row = 0; row < count; ++row, scores += targets) {
      const Vote* vote = votes + ~leaves[row];
      do {
        scores[vote->target] = merge(scores[vote->target], vote->weight);
      } while (!vote++->is_last);
    }
  };
  if (aggregate_ == Ensemble::Aggregate::Min)
    return for_each_vote([](double a, double b) { return std::fmin(a, b); });
  if (aggregate_ == Ensemble::Aggregate::Max)
    return for_each_vote([](double a, double b) { return std::fmax(a, b); });
  if (!one_vote_each_) return for_each_vote(std::plus());
#pragma GCC unroll 4
  for (int64_t row = 0; row < count; ++row, scores += targets) {
    const Vote& vote = votes[~leaves[row]];
    scores[vote.target] += vote.weight;
  }
}

void Forest::score(const void* rows, int64_t stride, int64_t count, double* scores,
                   std::byte* scratch) const {
  auto* codes = reinterpret_cast<int32_t*>(scratch);
  encode(rows, stride, count, codes);
  const bool adds = aggregate_ == Ensemble::Aggregate::Sum;
  const std::span all(scores, count * targets_);
  std::ranges::fill(all, adds ? 0 : NAN);
  HWY_DYNAMIC_DISPATCH(find_leaves)(nodes_.data(), trees_, codes, count,
                                    [&](const int32_t* leaves) { tally(leaves, count, scores); });
  if (!adds) std::ranges::replace_if(all, [](double score) { return std::isnan(score); }, 0);
}

}  // namespace onnxrun::kernels
#endif
