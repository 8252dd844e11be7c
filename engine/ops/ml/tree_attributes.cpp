#include "ops/ml/tree_attributes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/convert.h"

namespace onnxrun::ml {
namespace {

using kernels::Ensemble;

// A list with an entry for each of `count` nodes or votes.
const Ints& read_list(OpContext& op, std::string_view name, size_t count) {
  const auto& list = op.attribute<Ints>(name);
  require(list.size() == count, "{} has {} values, but the lists beside it have {}", name, list.size(),
          count);
  return list;
}

// Without their edges.
std::vector<Ensemble::Branch> read_branches(OpContext& op, const Ints& tests,
                                            const std::vector<double>& values) {
  require(tests.size() == values.size(), "there are {} modes, but {} values to test", tests.size(),
          values.size());
  const Ints& features = read_list(op, "nodes_featureids", values.size());
  const std::string_view missing_name = "nodes_missing_value_tracks_true";
  const Ints missing = op.attribute(missing_name, Ints()).empty()
                           ? Ints(values.size())
                           : read_list(op, missing_name, values.size());
  op.ignore("nodes_hitrates");
  op.ignore("nodes_hitrates_as_tensor");
  std::vector<Ensemble::Branch> branches;
  for (size_t i = 0; i < values.size(); ++i)
    branches.push_back({static_cast<Ensemble::Test>(tests[i]), features[i], {values[i]}, missing[i] != 0});
  return branches;
}

void add_vote(Ensemble& ensemble, Ensemble::Vote vote) {
  require(vote.target >= 0 && vote.target < ensemble.targets, "the target {} is not one of {}", vote.target,
          ensemble.targets);
  ensemble.votes.push_back(vote);
}

Ensemble with_targets(int64_t targets) {
  require(targets > 0, "there are {} targets, but there must be at least one", targets);
  return {.targets = targets};
}

// Finds a node's position from its tree's number and its own.
class NodeNames {
 public:
  NodeNames(const Ints& trees, const Ints& nodes) {
    for (size_t i = 0; i < trees.size(); ++i)
      entries_.push_back({{trees[i], nodes[i]}, static_cast<int64_t>(i)});
    std::ranges::sort(entries_);
    const auto twin = std::ranges::adjacent_find(entries_, {}, &Entry::first);
    if (twin != entries_.end())
      fail("tree {} has two nodes numbered {}", twin->first.first, twin->first.second);
  }

  int64_t find(int64_t tree, int64_t node) const {
    const auto found = std::ranges::lower_bound(entries_, Name(tree, node), {}, &Entry::first);
    require(found != entries_.end() && found->first == Name(tree, node), "tree {} has no node {}", tree,
            node);
    return found->second;
  }

  // The first listed of each tree's nodes, which may be no other's child.
  Ints roots(const std::vector<bool>& is_child) const {
    Ints found;
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const int64_t tree = entry->first.first;
      int64_t root = entry->second;
      for (; entry != entries_.end() && entry->first.first == tree; ++entry)
        root = std::min(root, entry->second);
      require(!is_child[root], "tree {} has a cycle, or does not list its root first", tree);
      found.push_back(root);
    }
    return found;
  }

 private:
  using Name = std::pair<int64_t, int64_t>;
  using Entry = std::pair<Name, int64_t>;

  std::vector<Entry> entries_;
};

// In the order of Ensemble::Test, with the leaves where that has the sets.
constexpr std::array<std::string_view, 7> kModes = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                                    "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
constexpr int64_t kLeaf = 6;

Ints read_named_modes(OpContext& op) {
  Ints modes;
  for (const std::string& name : op.attribute<Strings>("nodes_modes")) {
    modes.push_back(std::ranges::find(kModes, name) - kModes.begin());
    require(modes.back() <= kLeaf, "the mode \"{}\" is unknown", name);
  }
  return modes;
}

}  // namespace

std::vector<double> read_reals(OpContext& op, const std::string& name) {
  const auto floats = op.attribute<std::vector<float>>(name, {});
  if (!op.has_attribute(name + "_as_tensor")) return {floats.begin(), floats.end()};
  require(floats.empty(), "only one of {} and {}_as_tensor may be given", name, name);
  return values_as<double>(op.attribute<Tensor>(name + "_as_tensor"));
}

Ensemble read_trees_by_position(OpContext& op, int64_t targets) {
  Ensemble ensemble = with_targets(targets);
  const auto weights = values_as<double>(op.attribute<Tensor>("leaf_weights"));
  const Ints& leaf_targets = read_list(op, "leaf_targetids", weights.size());
  ensemble.leaves = std::ssize(weights);
  for (int64_t leaf = 0; leaf < ensemble.leaves; ++leaf)
    add_vote(ensemble, {leaf, leaf_targets[leaf], weights[leaf]});

  const auto modes = values_as<int64_t>(op.attribute<Tensor>("nodes_modes"));
  for (const int64_t mode : modes)
    require(mode >= 0 && mode <= static_cast<int64_t>(Ensemble::Test::Member), "the mode {} is unknown",
            mode);
  ensemble.branches = read_branches(op, modes, values_as<double>(op.attribute<Tensor>("nodes_splits")));
  const auto edge = [&](int64_t index, int64_t is_leaf) {
    require(index >= 0 && index < (is_leaf != 0 ? ensemble.leaves : std::ssize(modes)), "there is no {} {}",
            is_leaf != 0 ? "leaf" : "node", index);
    return is_leaf != 0 ? ~index : index;
  };
  for (const int64_t root : op.attribute<Ints>("tree_roots")) ensemble.roots.push_back(edge(root, 0));

  const Ints& true_ids = read_list(op, "nodes_truenodeids", modes.size());
  const Ints& true_leaves = read_list(op, "nodes_trueleafs", modes.size());
  const Ints& false_ids = read_list(op, "nodes_falsenodeids", modes.size());
  const Ints& false_leaves = read_list(op, "nodes_falseleafs", modes.size());
  const auto members = values_as<double>(op.attribute("membership_values", Tensor::list<double>({})));
  auto member = members.begin();
  for (size_t i = 0; i < modes.size(); ++i) {
    Ensemble::Branch& branch = ensemble.branches[i];
    branch.if_true = edge(true_ids[i], true_leaves[i]);
    branch.if_false = edge(false_ids[i], false_leaves[i]);
    if (branch.test != Ensemble::Test::Member) continue;
    const auto end = std::find_if(member, members.end(), [](double value) { return std::isnan(value); });
    branch.values.assign(member, end);
    member = end == members.end() ? end : end + 1;
  }
  return ensemble;
}

// A leaf keeps its place among the branches, where no edge leads to it.
Ensemble read_trees_by_name(OpContext& op, const std::string& prefix, int64_t targets) {
  Ensemble ensemble = with_targets(targets);
  const Ints modes = read_named_modes(op);
  ensemble.branches = read_branches(op, modes, read_reals(op, "nodes_values"));
  const Ints& trees = read_list(op, "nodes_treeids", modes.size());
  const NodeNames names(trees, read_list(op, "nodes_nodeids", modes.size()));
  Ints edges;
  for (const int64_t mode : modes) edges.push_back(mode == kLeaf ? ~ensemble.leaves++ : std::ssize(edges));

  std::vector<bool> is_child(modes.size());
  const auto edge = [&](int64_t tree, int64_t node) {
    const int64_t position = names.find(tree, node);
    is_child[position] = true;
    return edges[position];
  };
  const Ints& true_ids = read_list(op, "nodes_truenodeids", modes.size());
  const Ints& false_ids = read_list(op, "nodes_falsenodeids", modes.size());
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] == kLeaf) continue;
    ensemble.branches[i].if_true = edge(trees[i], true_ids[i]);
    ensemble.branches[i].if_false = edge(trees[i], false_ids[i]);
  }
  for (const int64_t root : names.roots(is_child)) ensemble.roots.push_back(edges[root]);

  const std::vector<double> weights = read_reals(op, prefix + "_weights");
  const Ints& vote_trees = read_list(op, prefix + "_treeids", weights.size());
  const Ints& vote_nodes = read_list(op, prefix + "_nodeids", weights.size());
  const Ints& vote_targets = read_list(op, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    // Old converters give branches votes too, which never count.
    const int64_t voter = edges[names.find(vote_trees[i], vote_nodes[i])];
    if (voter < 0) add_vote(ensemble, {~voter, vote_targets[i], weights[i]});
  }
  return ensemble;
}

}  // namespace onnxrun::ml
