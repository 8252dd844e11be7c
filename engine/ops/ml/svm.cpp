// SVMRegressor and SVMClassifier, whose attributes are those of a LIBSVM model.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "kernels/elementwise/row_functions.h"
#include "ops/ml/labels.h"
#include "ops/ml/linear.h"

namespace onnxrun::ml {
namespace {

using Reals = std::vector<float>;

// How like each support vector a row is, by the model's kernel function.
class Similarities {
 public:
  Similarities(OpContext& op, int64_t count)
      : kind_(static_cast<Kind>(op.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}))),
        parameters_(op.attribute("kernel_params", Reals(3))),
        count_(count) {
    const auto& vectors = op.attribute<Reals>("support_vectors");
    require(parameters_.size() == 3, "kernel_params must hold gamma, coef0 and degree, but has {} values",
            parameters_.size());
    features_ = vector_length(vectors, count, "support_vectors");
    if (kind_ != Kind::Radial) {
      multiply_.emplace(vectors, count, "support_vectors");
      return;
    }
    panels_.resize(ceil_div(count, kPanel) * features_);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t k = 0; k < features_; ++k)
        panels_[i / kPanel * features_ + k][i % kPanel] = vectors[i * features_ + k];
    }
  }

  int64_t features() const { return features_; }
  int64_t scratch_bytes() const { return Batch::kMostRows * count_ * int64_t{sizeof(float)}; }

  // [rows, count], in the batch's scratch.
  const float* operator()(const Batch& batch) const {
    const std::span values(reinterpret_cast<float*>(batch.scratch), batch.rows * count_);
    const float gamma = parameters_[0];
    if (kind_ == Kind::Radial) {
      for (int64_t row = 0; row < batch.rows; ++row)
        measure(reinterpret_cast<const float*>(batch.features) + row * batch.width, -gamma,
                &values[row * count_]);
      kernels::float32_row_function(kernels::Operation::Exp)(
          {{values.data()}, values.data(), std::ssize(values), {}});
      return values.data();
    }
    (*multiply_)(batch, values.data());
    if (kind_ == Kind::Linear) return values.data();
    for (float& value : values) {
      const float shifted = gamma * value + parameters_[1];
      value = kind_ == Kind::Sigmoid ? std::tanh(shifted) : std::pow(shifted, parameters_[2]);
    }
    return values.data();
  }

 private:
  enum class Kind { Linear, Polynomial, Radial, Sigmoid };
  static constexpr int64_t kPanel = 16;
  using Panel = std::array<float, kPanel>;

  // Squared distances, from the differences: a matrix product would lose those of near neighbours.
  void measure(const float* row, float factor, float* distances) const {
    for (int64_t first = 0; first < count_; first += kPanel) {
      const Panel* panel = &panels_[first / kPanel * features_];
      Panel sums{};
      for (int64_t k = 0; k < features_; ++k) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < kPanel; ++i) sums[i] += (row[k] - panel[k][i]) * (row[k] - panel[k][i]);
      }
      for (int64_t i = 0; i < std::min(kPanel, count_ - first); ++i) distances[first + i] = factor * sums[i];
    }
  }

  Kind kind_;
  Reals parameters_;
  int64_t count_;
  int64_t features_ = 0;
  std::optional<DotProducts> multiply_;
  std::vector<Panel> panels_;
};

double weighted_sum(const float* weights, const float* values, Range range) {
  return std::transform_reduce(weights + range.begin, weights + range.end, values + range.begin, 0.0,
                               std::plus(), std::multiplies<double>());
}

const Reals& read_exactly(OpContext& op, std::string_view name, int64_t count) {
  const auto& values = op.attribute<Reals>(name);
  require(std::ssize(values) == count, "{} has {} values, but must have {}", name, values.size(), count);
  return values;
}

// Without support vectors the model is a linear one.
void ignore_kernel(OpContext& op) {
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"})
    op.ignore(name);
}

Predictor kernel_regressor(OpContext& op, int64_t count) {
  const Similarities compare(op, count);
  return {.name = "support vectors",
          .features = compare.features(),
          .columns = 1,
          .scratch_bytes = compare.scratch_bytes(),
          .score = [compare, count, weights = read_exactly(op, "coefficients", count),
                    rho = read_exactly(op, "rho", 1)[0]](const Batch& batch) {
            const float* similarities = compare(batch);
            for (int64_t row = 0; row < batch.rows; ++row)
              batch.scores[row] = rho + weighted_sum(weights.data(), similarities + row * count, {0, count});
          }};
}

Predictor read_svm_regressor(OpContext& op) {
  const auto count = op.attribute<int64_t>("n_supports", 0);
  if (count == 0) ignore_kernel(op);
  Predictor predictor =
      count == 0 ? linear_regressor(op.attribute<Reals>("coefficients"), read_exactly(op, "rho", 1), 1)
                 : kernel_regressor(op, count);
  predictor.transform = read_transform(op);
  if (op.flag("one_class")) {
    predictor.score = [score = std::move(predictor.score)](const Batch& batch) {
      score(batch);
      for (double& value : std::span(batch.scores, batch.rows)) value = value > 0 ? 1 : -1;
    };
  }
  return predictor;
}

// The chances of the classes that best fit those within each pair: Wu, Lin and Weng's second method (2004).
// It minimises p^T Q p one class at a time, and stops where LIBSVM does, since that shows in the third digit.
void couple(const std::vector<double>& q, std::span<double> p) {
  const size_t classes = p.size();
  std::ranges::fill(p, 1 / static_cast<double>(classes));
  std::vector<double> slopes(classes);  // Q p
  for (size_t i = 0; i < classes; ++i)
    slopes[i] = std::inner_product(p.begin(), p.end(), &q[i * classes], 0.0);
  const auto level = [&] { return std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0); };

  for (size_t round = 0; round < std::max<size_t>(100, classes); ++round) {
    const auto [least, most] = std::ranges::minmax(slopes);
    if (std::max(most - level(), level() - least) < 0.005 / static_cast<double>(classes)) return;
    for (size_t i = 0; i < classes; ++i) {
      const double change = (level() - slopes[i]) / q[i * classes + i];
      p[i] += change;
      for (size_t j = 0; j < classes; ++j) {
        slopes[j] = (slopes[j] + change * q[i * classes + j]) / (1 + change);
        p[j] /= 1 + change;
      }
    }
  }
}

// A machine for each pair of classes, which votes for the first if its margin is positive.
struct Tournament {
  std::vector<Range> vectors;  // of each class
  Reals weights;               // [classes - 1, vectors]: a class's vectors have a row for each other class
  Reals rho;
  Reals slopes;  // with `offsets`, from a pair's margin to its chances; empty if the model gives margins
  Reals offsets;

  int64_t classes() const { return std::ssize(vectors); }
  int64_t columns() const { return !slopes.empty() || classes() == 2 ? classes() : std::ssize(rho); }

  // Returns the winner.
  int64_t play(const float* similarities, std::span<double> scores) const {
    const int64_t count = vectors.back().end;
    Ints votes(classes());
    std::vector<double> q(slopes.empty() ? 0 : classes() * classes());
    for (int64_t i = 0, pair = 0; i < classes(); ++i) {
      for (int64_t j = i + 1; j < classes(); ++j, ++pair) {
        const double margin = rho[pair] + weighted_sum(&weights[(j - 1) * count], similarities, vectors[i]) +
                              weighted_sum(&weights[i * count], similarities, vectors[j]);
        ++votes[margin > 0 ? i : j];
        if (slopes.empty()) {
          scores[pair] = margin;
          continue;
        }
        const double first =
            std::clamp(1 / (1 + std::exp(margin * slopes[pair] + offsets[pair])), 1e-7, 1 - 1e-7);
        q[i * classes() + i] += (1 - first) * (1 - first);
        q[j * classes() + j] += first * first;
        q[i * classes() + j] = q[j * classes() + i] = -first * (1 - first);
      }
    }
    if (!slopes.empty()) {
      couple(q, scores);
    } else if (classes() == 2) {
      scores[1] = std::exchange(scores[0], -scores[0]);
    }
    return std::ranges::max_element(votes) - votes.begin();
  }
};

Predictor kernel_classifier(OpContext& op, const Ints& sizes, const Tensor& labels) {
  const int64_t classes = labels.count();
  require(classes > 1 && std::ssize(sizes) == classes && std::ranges::min(sizes) >= 0,
          "vectors_per_class is {}, which does not fit {} classes", sizes, classes);
  Tournament tournament;
  int64_t count = 0;
  for (const int64_t size : sizes) {
    tournament.vectors.push_back({count, checked_add(count, size)});
    count += size;
  }
  const Similarities compare(op, count);
  const int64_t pairs = classes * (classes - 1) / 2;
  tournament.weights = read_exactly(op, "coefficients", (classes - 1) * count);
  tournament.rho = read_exactly(op, "rho", pairs);
  if (op.attribute("prob_a", Reals()).size() + op.attribute("prob_b", Reals()).size() > 0) {
    tournament.slopes = read_exactly(op, "prob_a", pairs);
    tournament.offsets = read_exactly(op, "prob_b", pairs);
  }
  const int64_t columns = tournament.columns();
  return {.name = "support vectors",
          .features = compare.features(),
          .columns = columns,
          .labels = labels,
          .scratch_bytes = compare.scratch_bytes(),
          .score = [=](const Batch& batch) {
            const float* similarities = compare(batch);
            for (int64_t row = 0; row < batch.rows; ++row)
              batch.classes[row] = tournament.play(similarities + row * count,
                                                   std::span(batch.scores + row * columns, columns));
          }};
}

Predictor read_svm_classifier(OpContext& op) {
  const Tensor labels = read_labels(op, "classlabels_strings", "classlabels_ints");
  const Ints sizes = op.attribute("vectors_per_class", Ints());
  Predictor predictor;
  if (std::ranges::count(sizes, 0) < std::ssize(sizes)) {
    predictor = kernel_classifier(op, sizes, labels);
  } else {
    ignore_kernel(op);
    Reals rho = op.attribute<Reals>("rho");
    if (rho.size() == 1) rho = Reals(labels.count(), rho[0]);
    predictor = linear_classifier(op.attribute<Reals>("coefficients"), rho, labels);
  }
  predictor.transform = read_transform(op);
  return predictor;
}

const OperatorRows kRows{
    {"ai.onnx.ml.SVMClassifier", 1, 1, [](OpContext& op) { predict(op, read_svm_classifier); }},
    {"ai.onnx.ml.SVMRegressor", 1, 1, [](OpContext& op) { predict(op, read_svm_regressor); }},
};

}  // namespace
}  // namespace onnxrun::ml
