// From an Ensemble to the one layout that is walked.
#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "kernels/trees/forest.h"
#include "kernels/trees/order_key.h"

namespace onnxrun::kernels {

class Forest::Builder {
 public:
  Builder(const Ensemble& ensemble, Forest& forest)
      : ensemble_(ensemble), forest_(forest), placed_(ensemble.branches.size(), kUnseen) {}

  void build() {
    add_votes();
    for (const int64_t root : ensemble_.roots) {
      place(root);
      forest_.trees_.push_back({edge(root), lowest_from(edge(root))});
    }
    set_bounds();
  }

 private:
  using Test = Ensemble::Test;
  static constexpr int32_t kUnseen = INT32_MIN;
  static constexpr int32_t kOpen = INT32_MIN + 1;  // its descendants are being placed
  static constexpr int64_t kMost = int64_t{1} << 30;

  void add_votes() {
    const bool adds = ensemble_.aggregate == Ensemble::Aggregate::Sum;
    require(ensemble_.targets < kMost && ensemble_.leaves + std::ssize(ensemble_.votes) < kMost,
            "the trees have too many targets or leaves");
    std::vector<Ensemble::Vote> votes = ensemble_.votes;
    if (adds) std::erase_if(votes, [](const Ensemble::Vote& vote) { return vote.weight == 0; });
    std::ranges::stable_sort(votes, {}, &Ensemble::Vote::leaf);
    auto vote = votes.begin();
    for (int64_t leaf = 0; leaf < ensemble_.leaves; ++leaf) {
      const auto first = static_cast<int32_t>(forest_.votes_.size());
      first_votes_.push_back(first);
      for (; vote != votes.end() && vote->leaf == leaf; ++vote)
        forest_.votes_.push_back({vote->weight, static_cast<int32_t>(vote->target), false});
      // A leaf without votes gets one that changes nothing: fmin and fmax pass over NaN.
      if (std::ssize(forest_.votes_) == first) forest_.votes_.push_back({adds ? 0 : NAN, 0, false});
      forest_.votes_.back().is_last = true;
    }
    forest_.one_vote_each_ = std::ssize(forest_.votes_) == ensemble_.leaves;
  }

  int32_t edge(int64_t to) const { return to < 0 ? ~first_votes_[~to] : placed_[to]; }
  int32_t lowest_from(int32_t node) const { return node < 0 ? INT32_MAX : lowest_[node]; }

  // Depth first, on a stack of our own, since a tree may be as deep as it is large.
  void place(int64_t root) {
    Ints path;
    const auto enter = [&](int64_t index) {
      if (index < 0) return false;
      require(placed_[index] != kOpen, "a tree has a cycle");
      if (placed_[index] != kUnseen) return false;
      placed_[index] = kOpen;
      path.push_back(index);
      return true;
    };
    enter(root);
    while (!path.empty()) {
      const Ensemble::Branch& branch = ensemble_.branches[path.back()];
      if (enter(branch.if_true) || enter(branch.if_false)) continue;
      placed_[path.back()] = add_branch(branch);
      path.pop_back();
    }
  }

  int32_t add_branch(const Ensemble::Branch& branch) {
    require(branch.feature >= 0 && branch.feature < kMost, "the input has no feature {}", branch.feature);
    feature_ = branch.feature;
    forest_.features_ = std::max(forest_.features_, feature_ + 1);
    const int32_t yes = edge(branch.if_true);
    const int32_t no = edge(branch.if_false);
    const int32_t missing = branch.missing_is_true || branch.test == Test::NotEqual ? yes : no;
    std::vector<double> values = branch.values;
    std::erase_if(values, [](double value) { return std::isnan(value); });
    if (branch.test == Test::NotEqual) return add_set(values, no, yes, missing);
    if (branch.test == Test::Equal || branch.test == Test::Member || values.empty())
      return add_set(values, yes, no, missing);

    const bool low_is_true = branch.test == Test::LessOrEqual || branch.test == Test::Less;
    const bool equal_is_low = branch.test == Test::LessOrEqual || branch.test == Test::Greater;
    const int32_t low = low_is_true ? yes : no;
    return add_node(equal_is_low ? up_to(values[0]) : below(values[0]), low, low_is_true ? no : yes,
                    missing != low);
  }

  // A set is a binary search among the bounds on both sides of its members.
  int32_t add_set(std::vector<double>& members, int32_t inside, int32_t outside, int32_t missing) {
    std::ranges::sort(members);
    members.erase(std::unique(members.begin(), members.end()), members.end());
    Ints bounds;
    for (const double member : members) bounds.insert(bounds.end(), {below(member), up_to(member)});
    const int32_t search = add_search(bounds, outside, inside);
    return missing == outside ? search : add_node(below(-INFINITY), missing, search, false);
  }

  // Each bound that a value exceeds swaps `first` and `second`.
  int32_t add_search(std::span<const int64_t> bounds, int32_t first, int32_t second) {
    if (bounds.empty()) return first;
    const size_t middle = bounds.size() / 2;
    const int32_t low = add_search(bounds.first(middle), first, second);
    if (middle % 2 == 0) std::swap(first, second);
    return add_node(bounds[middle], low, add_search(bounds.subspan(middle + 1), first, second), false);
  }

  // The greatest key of an input that is at most `value`, or less than it.
  int64_t up_to(double value) const {
    const auto near = static_cast<float>(value);
    return forest_.narrow_ ? order_key(near) - (near > value ? 1 : 0) : order_key(value);
  }
  int64_t below(double value) const {
    const auto near = static_cast<float>(value);
    return forest_.narrow_ ? order_key(near) - (near >= value ? 1 : 0) : order_key(value) - 1;
  }

  int32_t add_node(int64_t bound, int32_t low, int32_t high, bool missing_is_high) {
    const auto [column, is_new] = columns_.try_emplace({feature_, missing_is_high}, forest_.columns_.size());
    if (is_new) forest_.columns_.push_back({feature_, missing_is_high ? INT32_MAX : INT32_MIN});
    require(std::ssize(forest_.nodes_) < kMost && column->second * kMostRows < kMost,
            "the trees are too large");
    const auto position = static_cast<int32_t>(forest_.nodes_.size());
    forest_.nodes_.push_back({static_cast<int32_t>(column->second * kMostRows), 0, {low, high}});
    bounds_.push_back(bound);
    lowest_.push_back(std::min({position, lowest_from(low), lowest_from(high)}));
    return position;
  }

  // The key of a float64 is too wide to be its code, so there a bound becomes its rank in its column.
  void set_bounds() {
    const auto bounds_beside = [&](size_t node) -> Ints& {
      return forest_.columns_[forest_.nodes_[node].codes / kMostRows].bounds;
    };
    for (size_t node = 0; node < bounds_.size() && !forest_.narrow_; ++node)
      bounds_beside(node).push_back(bounds_[node]);
    for (Column& column : forest_.columns_) {
      std::ranges::sort(column.bounds);
      column.bounds.erase(std::unique(column.bounds.begin(), column.bounds.end()), column.bounds.end());
    }
    for (size_t node = 0; node < bounds_.size(); ++node) {
      const Ints& sorted = bounds_beside(node);
      forest_.nodes_[node].bound = static_cast<int32_t>(
          forest_.narrow_ ? bounds_[node] : std::ranges::lower_bound(sorted, bounds_[node]) - sorted.begin());
    }
  }

  const Ensemble& ensemble_;
  Forest& forest_;
  std::vector<int32_t> placed_;       // for each branch, its edge
  std::vector<int32_t> first_votes_;  // for each leaf
  std::vector<int32_t> lowest_;       // for each node
  Ints bounds_;                       // for each node
  std::map<std::pair<int64_t, bool>, int64_t> columns_;
  int64_t feature_ = 0;  // of the branch that is being added
};

Forest::Forest(const Ensemble& ensemble, bool narrow)
    : narrow_(narrow), targets_(ensemble.targets), aggregate_(ensemble.aggregate) {
  Builder(ensemble, *this).build();
}

}  // namespace onnxrun::kernels
