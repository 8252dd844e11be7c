#include "check/divergence.h"

#include <cmath>
#include <map>
#include <set>

#include "check/decisions.h"
#include "process/process.h"
#include "toolkit/formats/elements.h"

namespace onnxrun::cli {
namespace {

using Names = std::set<std::string>;

struct Survey {
  bool has_nan = false;
  double magnitude = 0;
};

Survey survey(const Tensor& tensor) {
  constexpr double kMask = 1e9;  // attention masks hold such values, which say nothing of the others' size
  Survey found;
  if (tensor.kind() != Kind::Tensor || !is_float(tensor.dtype())) return found;
  for_each_chunk<double>(tensor, [&](std::span<const double> values, int64_t) {
    for (const double value : values) {
      found.has_nan |= std::isnan(value);
      if (value > -kMask && std::isfinite(value))
        found.magnitude = std::max(found.magnitude, std::abs(value));
    }
  });
  return found;
}

// As the model has it.
Tensor in_model_layout(const StepResult& result) {
  return result.layout.empty() ? result.tensor : permute_axes(result.tensor, result.layout);
}

Divergence nan_in(size_t index, const StepInfo& step, const StepResult& result, const char* run) {
  return {Divergence::Cause::Nan, index, step, result.name,
          format("no earlier step of the {} run does", run)};
}

class Search {
 public:
  Search(const Runner& optimised, const NamedTensors& inputs, const Tolerance& tolerance)
      : optimised_(optimised), inputs_(inputs), tolerance_(tolerance) {}

  Verification run(size_t budget) {
    std::vector<Names> groups(1);
    size_t bytes = 0;
    Names decisive_names = decisive_values(optimised_.model());
    decisive_names.insert(quantized_.begin(), quantized_.end());
    NamedTensors decisive;
    size_t room = budget / 2;
    const NamedTensors outputs =
        observe(optimised_, [&](size_t index, const StepInfo& step, const StepResult& result) {
          if (!found_.first && holds_nan(result.tensor)) report(nan_in(index, step, result, "optimised"));
          if (result.name.empty() || found_.first) return;
          const DataType dtype = result.tensor.dtype();
          const bool is_quantized = quantized_.contains(result.name) && is_integer(dtype);
          if (decisive_names.erase(result.name) != 0 && (is_float(dtype) || is_quantized) &&
              result.tensor.bytes() <= room) {
            decisive.push_back({result.name, in_model_layout(result).clone()});
            room -= result.tensor.bytes();
          }
          bytes += result.tensor.bytes();
          if (bytes > budget && !groups.back().empty()) {
            groups.emplace_back();
            bytes = result.tensor.bytes();
          }
          groups.back().insert(result.name);
        });
    found_.steps = steps_seen_;
    start_plain(decisive);

    for (const Names& group : groups) {
      if (!found_.first || found_.first->cause == Divergence::Cause::Nan) compare_group(group);
    }
    for (size_t i = 0; i < outputs.size() && !found_.first; ++i) {
      compare_value(found_.steps, {}, outputs[i].name, outputs[i].tensor, plain_outputs_[i].tensor);
    }
    found_.compared = compared_.size();
    if (!found_.first) found_.first = plain_nan_;
    return found_;
  }

 private:
  using Visitor = std::function<void(size_t index, const StepInfo&, const StepResult&)>;

  void start_plain(const NamedTensors& decisive) {
    Options as_written = optimised_.options();
    as_written.optimize = Optimize::Off;
    as_written.precision = Precision::F32;
    plain_inputs_ = inputs_;
    plain_.emplace(with_decisions_on(optimised_.model(), decisive, plain_inputs_), as_written);
  }

  NamedTensors observe(const Runner& runner, const Visitor& visit) {
    steps_seen_ = 0;
    const Watchdog watchdog(runner.options().timeout);
    return runner.run(
        &runner == &optimised_ ? inputs_ : plain_inputs_,
        {.observer = [&](const StepInfo& step, double, double, const std::vector<StepResult>& results) {
          for (const StepResult& result : results) visit(steps_seen_, step, result);
          ++steps_seen_;
        }});
  }

  void report(Divergence divergence) {
    if (!found_.first || divergence.index < found_.first->index) found_.first = std::move(divergence);
  }

  void compare_group(const Names& group) {
    std::map<std::string, Tensor> expected;
    const bool is_first = plain_outputs_.empty();
    plain_outputs_ = observe(*plain_, [&](size_t index, const StepInfo& step, const StepResult& result) {
      if (group.contains(result.name)) expected[result.name] = in_model_layout(result).clone();
      // A fused activation can hide a NaN from the optimised run.
      if (is_first && !plain_nan_ && holds_nan(result.tensor))
        plain_nan_ = nan_in(index, step, result, "plain");
    });
    if (expected.empty()) return;
    observe(optimised_, [&](size_t index, const StepInfo& step, const StepResult& result) {
      const auto wanted = expected.extract(result.name);
      const bool is_settled = found_.first && found_.first->index <= index;
      if (wanted && !is_settled)
        compare_value(index, step, result.name, in_model_layout(result), wanted.mapped(), true);
    });
  }

  void compare_value(size_t index, const StepInfo& step, const std::string& name, Tensor actual,
                     const Tensor& expected, bool may_be_reshaped = false) {
    if (may_be_reshaped && actual.kind() == Kind::Tensor && actual.count() == expected.count())
      actual = actual.reshaped(expected.shape());
    // Fused steps round once where the plain run rounds to 8 or 11 bits after every node.
    const double least_rtol = is_half(expected.dtype()) ? 1e-2 : 0;
    const double rtol = std::max(tolerance_.rtol, least_rtol);
    const double magnitude = survey(expected).magnitude;
    const Comparison comparison = compare(actual, expected, {rtol, tolerance_.atol + rtol * magnitude});
    compared_.insert(name);
    if (magnitude > 0)
      found_.largest_error = std::max(found_.largest_error, comparison.max_error / magnitude);
    if (comparison.matches() || (quantized_.contains(name) && differ_by_ties(actual, expected))) return;
    report({Divergence::Cause::Difference, index, step, name, comparison.problem});
  }

  const Runner& optimised_;
  const NamedTensors& inputs_;
  const Tolerance tolerance_;
  const Names quantized_ = quantized_values(optimised_.model());

  std::optional<Runner> plain_;
  NamedTensors plain_inputs_;
  size_t steps_seen_ = 0;
  NamedTensors plain_outputs_;
  Names compared_;
  std::optional<Divergence> plain_nan_;
  Verification found_;
};

}  // namespace

bool holds_nan(const Tensor& tensor) { return survey(tensor).has_nan; }

Verification find_divergence(const Runner& optimised, const NamedTensors& inputs, const Tolerance& tolerance,
                             size_t budget) {
  return Search(optimised, inputs, tolerance).run(budget);
}

}  // namespace onnxrun::cli
