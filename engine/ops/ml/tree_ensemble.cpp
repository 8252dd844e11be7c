// TreeEnsemble, and the TreeEnsembleRegressor and TreeEnsembleClassifier that converters write.
#include <algorithm>

#include "ops/ml/labels.h"
#include "ops/ml/predictor.h"
#include "ops/ml/tree_attributes.h"

namespace onnxrun::ml {
namespace {

using kernels::Ensemble;

static_assert(Batch::kMostRows <= kernels::Forest::kMostRows);

// In the order of the specification's numbers.
enum class Aggregate { Average, Sum, Min, Max };

// `bases` is empty, or has a value to add to each target.
Predictor predictor_of(const OpContext& op, Ensemble ensemble, Aggregate aggregate,
                       std::vector<double> bases) {
  require(bases.empty() || std::ssize(bases) == ensemble.targets, "there are {} base values for {} targets",
          bases.size(), ensemble.targets);
  if (aggregate == Aggregate::Min) ensemble.aggregate = Ensemble::Aggregate::Min;
  if (aggregate == Aggregate::Max) ensemble.aggregate = Ensemble::Aggregate::Max;
  if (aggregate == Aggregate::Average) {
    for (Ensemble::Vote& vote : ensemble.votes) vote.weight /= static_cast<double>(ensemble.roots.size());
  }
  const bool narrow = is_float(op.dtype(0)) && op.dtype(0) != DataType::Float64;
  kernels::Forest forest(ensemble, narrow);
  Predictor predictor{.name = "trees",
                      .feature_type = narrow ? DataType::Float32 : DataType::Float64,
                      .features = forest.features(),
                      .takes_more_features = true,
                      .columns = ensemble.targets,
                      .scratch_bytes = static_cast<int64_t>(forest.scratch_bytes())};
  predictor.score = [forest = std::move(forest), bases = std::move(bases)](const Batch& batch) {
    forest.score(batch.features, batch.width, batch.rows, batch.scores, batch.scratch);
    double* score = batch.scores;
    for (int64_t row = 0; row < batch.rows; ++row) {
      for (const double base : bases) *score++ += base;
    }
  };
  return predictor;
}

template <class Enum>
Enum read_enum(OpContext& op, std::string_view name, Enum fallback, Enum last) {
  const int64_t number = op.attribute(name, static_cast<int64_t>(fallback));
  require(number >= 0 && number <= static_cast<int64_t>(last), "{} {} is unknown", name, number);
  return static_cast<Enum>(number);
}

Predictor read_ensemble(OpContext& op) {
  if (!Floats::has(op.dtype(0))) refuse_type(op.dtype(0));
  Predictor predictor = predictor_of(op, read_trees_by_position(op, op.attribute<int64_t>("n_targets")),
                                     read_enum(op, "aggregate_function", Aggregate::Sum, Aggregate::Max), {});
  predictor.transform = read_enum(op, "post_transform", Transform::None, Transform::Probit);
  predictor.score_type = op.dtype(0);
  return predictor;
}

Predictor read_tree_regressor(OpContext& op) {
  constexpr Aggregate kAggregates[] = {Aggregate::Sum, Aggregate::Average, Aggregate::Min, Aggregate::Max};
  Predictor predictor =
      predictor_of(op, read_trees_by_name(op, "target", op.attribute<int64_t>("n_targets", 1)),
                   kAggregates[op.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})],
                   read_reals(op, "base_values"));
  predictor.transform = read_transform(op);
  return predictor;
}

// With two classes, converters keep one score, for the second class, under the number of either.
bool has_one_score(const Ensemble& ensemble) {
  return ensemble.targets == 2 && !ensemble.votes.empty() &&
         std::ranges::all_of(ensemble.votes, [&](const Ensemble::Vote& vote) {
           return vote.target == ensemble.votes[0].target;
         });
}

Predictor read_tree_classifier(OpContext& op) {
  const Tensor labels = read_labels(op, "classlabels_strings", "classlabels_int64s");
  const Transform transform = read_transform(op);
  Ensemble ensemble = read_trees_by_name(op, "class", labels.count());
  std::vector<double> bases = read_reals(op, "base_values");

  std::optional<double> total;  // of both scores, if the first follows from the second
  if (has_one_score(ensemble)) {
    const bool are_chances = (transform == Transform::None || transform == Transform::Probit) &&
                             std::ranges::min(ensemble.votes, {}, &Ensemble::Vote::weight).weight >= 0;
    total = are_chances ? 1 : 0;
    if (bases.size() == 1 || bases.size() == 2) bases = {0, bases[ensemble.votes[0].target % bases.size()]};
    for (Ensemble::Vote& vote : ensemble.votes) vote.target = 1;
  }
  if (bases.size() < labels.count()) bases.resize(labels.count());

  Predictor predictor = predictor_of(op, std::move(ensemble), Aggregate::Sum, std::move(bases));
  predictor.labels = labels;
  predictor.transform = transform;
  predictor.score = [score = std::move(predictor.score), total,
                     classes = labels.count()](const Batch& batch) {
    score(batch);
    // Rounded first, so that shares of a tied vote, such as five tenths, make a tie again.
    for (int64_t row = 0; total && row < batch.rows; ++row)
      batch.scores[2 * row] = *total - static_cast<float>(batch.scores[2 * row + 1]);
    choose_highest(batch, classes);
  };
  return predictor;
}

const OperatorRows kRows{
    {"ai.onnx.ml.TreeEnsemble", 5, 1, [](OpContext& op) { predict(op, read_ensemble); }, WidensHalves},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, 1, [](OpContext& op) { predict(op, read_tree_classifier); }},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, 1, [](OpContext& op) { predict(op, read_tree_regressor); }},
};

}  // namespace
}  // namespace onnxrun::ml
