// TreeEnsemble, of the ai.onnx.ml domain.
#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/system/threads.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

// All numbered as in the specification.
enum class Test { LessOrEqual, Less, GreaterOrEqual, Greater, Equal, NotEqual, Member };
enum class Aggregate { Average, Sum, Min, Max };
enum class Transform { None, Softmax, Logistic, SoftmaxZero };

template <class Enum>
Enum checked_enum(int64_t number, Enum last, std::string_view name) {
  require(number >= 0 && number <= static_cast<int64_t>(last), "{} {} is not supported", name, number);
  return static_cast<Enum>(number);
}

struct Edge {
  int64_t index;
  bool is_leaf;
};

struct Branch {
  Test test;
  int64_t feature;
  double split;
  bool missing_is_true;
  Edge if_true;
  Edge if_false;
  std::vector<double> members;

  bool holds(double value) const {
    if (std::isnan(value)) return missing_is_true;
    switch (test) {
      case Test::LessOrEqual:
        return value <= split;
      case Test::Less:
        return value < split;
      case Test::GreaterOrEqual:
        return value >= split;
      case Test::Greater:
        return value > split;
      case Test::Equal:
        return value == split;
      case Test::NotEqual:
        return value != split;
      case Test::Member:
        break;
    }
    return std::ranges::find(members, value) != members.end();
  }
};

std::vector<Branch> read_branches(OpContext& op, int64_t features, int64_t leaves) {
  const auto splits = values_as<double>(op.attribute<Tensor>("nodes_splits"));
  const auto modes = values_as<int64_t>(op.attribute<Tensor>("nodes_modes"));
  const auto members = values_as<double>(op.attribute("membership_values", Tensor::list<double>({})));
  const Ints missing = op.attribute("nodes_missing_value_tracks_true", Ints(splits.size()));
  const auto& feature_ids = op.attribute<Ints>("nodes_featureids");
  const auto& true_ids = op.attribute<Ints>("nodes_truenodeids");
  const auto& true_leaves = op.attribute<Ints>("nodes_trueleafs");
  const auto& false_ids = op.attribute<Ints>("nodes_falsenodeids");
  const auto& false_leaves = op.attribute<Ints>("nodes_falseleafs");
  op.ignore("nodes_hitrates");
  for (const Ints* list :
       {&modes, &missing, &feature_ids, &true_ids, &true_leaves, &false_ids, &false_leaves}) {
    require(list->size() == splits.size(), "the nodes_* attributes must all have the same length");
  }
  const auto edge = [&](int64_t index, int64_t is_leaf) {
    require(index >= 0 && index < (is_leaf != 0 ? leaves : std::ssize(splits)),
            "a branch leads out of the trees");
    return Edge{index, is_leaf != 0};
  };

  std::vector<Branch> branches;
  auto member = members.begin();
  for (size_t i = 0; i < splits.size(); ++i) {
    require(feature_ids[i] >= 0 && feature_ids[i] < features, "the input has no feature {}", feature_ids[i]);
    Branch branch{checked_enum(modes[i], Test::Member, "the mode"),
                  feature_ids[i],
                  splits[i],
                  missing[i] != 0,
                  edge(true_ids[i], true_leaves[i]),
                  edge(false_ids[i], false_leaves[i])};
    if (branch.test == Test::Member) {
      const auto end = std::find_if(member, members.end(), [](double value) { return std::isnan(value); });
      branch.members.assign(member, end);
      member = end == members.end() ? end : end + 1;
    }
    branches.push_back(std::move(branch));
  }
  return branches;
}

struct Forest {
  Aggregate aggregate;
  Transform transform;
  Ints roots;
  Ints leaf_targets;
  std::vector<double> leaf_weights;
  std::vector<Branch> branches;

  template <class T>
  int64_t leaf_reached(int64_t root, const T* features) const {
    Edge edge{root, false};
    for (size_t depth = 0; !edge.is_leaf; ++depth) {
      require(depth < branches.size(), "a tree has a cycle");
      const Branch& branch = branches[edge.index];
      edge = branch.holds(features[branch.feature]) ? branch.if_true : branch.if_false;
    }
    return edge.index;
  }

  template <class T>
  void predict(const T* features, std::span<double> scores) const {
    const bool adds = aggregate == Aggregate::Sum || aggregate == Aggregate::Average;
    std::ranges::fill(scores, adds ? 0 : NAN);  // fmin and fmax pass over NaN
    for (const int64_t root : roots) {
      const int64_t leaf = leaf_reached(root, features);
      const double weight = leaf_weights[leaf];
      double& score = scores[leaf_targets[leaf]];
      score = adds                          ? score + weight
              : aggregate == Aggregate::Min ? std::fmin(score, weight)
                                            : std::fmax(score, weight);
    }
    for (double& score : scores) {
      if (!adds && std::isnan(score)) score = 0;
      if (aggregate == Aggregate::Average) score /= static_cast<double>(roots.size());
      if (transform == Transform::Logistic) score = 1 / (1 + std::exp(-score));
    }
    if (transform == Transform::Softmax || transform == Transform::SoftmaxZero) softmax(scores);
  }

  void softmax(std::span<double> scores) const {
    const double largest = std::ranges::max(scores);
    double total = 0;
    for (double& score : scores) {
      if (score != 0 || transform == Transform::Softmax) total += score = std::exp(score - largest);
    }
    for (double& score : scores) score = total == 0 ? 1 / static_cast<double>(scores.size()) : score / total;
  }
};

void tree_ensemble(OpContext& op) {
  require(op.rank(0) == 2, "the input must be [batch, features], but is {}", op.shape(0));
  const int64_t rows = op.shape(0)[0];
  const int64_t features = op.shape(0)[1];
  const auto targets = op.attribute<int64_t>("n_targets");
  Forest forest{
      checked_enum(op.attribute<int64_t>("aggregate_function", 1), Aggregate::Max, "aggregate_function"),
      checked_enum(op.attribute<int64_t>("post_transform", 0), Transform::SoftmaxZero, "post_transform"),
      op.attribute<Ints>("tree_roots"), op.attribute<Ints>("leaf_targetids"),
      values_as<double>(op.attribute<Tensor>("leaf_weights"))};
  require(forest.leaf_targets.size() == forest.leaf_weights.size(),
          "each leaf needs one target and one weight");
  forest.branches = read_branches(op, features, std::ssize(forest.leaf_weights));
  for (const int64_t root : forest.roots) {
    require(root >= 0 && root < std::ssize(forest.branches), "the root {} is not a node", root);
  }
  for (const int64_t target : forest.leaf_targets) {
    require(target >= 0 && target < targets, "the target {} is not one of {}", target, targets);
  }

  op.output(op.dtype(0), {rows, targets});
  op.scratch(checked_mul(targets, thread_count() * int64_t{sizeof(double)}));
  const auto shared = std::make_shared<const Forest>(std::move(forest));
  op.run<Floats>(op.dtype(0), "trees", [=]<class T>(const Buffers& io) {
    parallel_for(rows, [&](int64_t row, int worker) {
      const std::span<double> scores(reinterpret_cast<double*>(io.scratch) + worker * targets, targets);
      shared->predict(io.in<T>(0) + row * features, scores);
      std::ranges::copy(scores, io.out<T>() + row * targets);
    });
  });
}

const OperatorRows kRows{{"ai.onnx.ml.TreeEnsemble", 5, 1, tree_ensemble, WidensHalves, "no PROBIT"}};

}  // namespace
}  // namespace onnxrun
