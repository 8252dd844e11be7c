#include "toolkit/check/divergence.h"

#include <cmath>
#include <set>

#include "core/array.h"
#include "toolkit/check/decisions.h"
#include "toolkit/formats/elements.h"
#include "toolkit/formats/maps.h"
#include "toolkit/measure/profile.h"

namespace onnxrun::toolkit {
namespace {

using Names = std::set<std::string>;

struct Survey {
  int64_t nans = 0;
  double magnitude = 0;
};

Survey survey(const Tensor& tensor) {
  constexpr double kMask = 1e9;  // attention masks hold such values, which say nothing of the others' size
  Survey found;
  if (tensor.kind() != Kind::Tensor || !is_float(tensor.dtype())) return found;
  for_each_chunk<double>(tensor, [&](std::span<const double> values, int64_t) {
    for (const double value : values) {
      found.nans += std::isnan(value) ? 1 : 0;
      if (value > -kMask && std::isfinite(value))
        found.magnitude = std::max(found.magnitude, std::abs(value));
    }
  });
  return found;
}

Tensor in_model_layout(const StepReport::Output& output) {
  const Tensor tensor = to_tensor(output.array);
  return output.layout.empty() ? tensor : permute_axes(tensor, output.layout);
}

Options as_written(Options options) {
  options.optimize = Optimize::Off;
  options.precision = Precision::F32;
  return options;
}

class Search {
 public:
  Search(const Session& optimised, const NamedTensors& inputs, const Tolerance& tolerance,
         const RunFunction& run)
      : optimised_(optimised),
        inputs_(inputs),
        tolerance_(tolerance),
        run_(run),
        quantized_(quantized_values(optimised.model())),
        decisions_(decisions_of(optimised.model())) {}

  Verification run(size_t budget) {
    const NamedTensors outputs = survey_optimised(budget);
    guided_inputs_ = inputs_;
    guided_.emplace(deciding_on(optimised_.model(), given_, guided_inputs_),
                    as_written(optimised_.options()));
    for (const Names& group : groups_) {
      if (!found_.first) compare_group(group);
    }
    for (size_t i = 0; i < outputs.size() && !found_.first; ++i)
      compare_value({{}, found_.steps, {}, outputs[i].name}, outputs[i].tensor, guided_outputs_[i].tensor);
    if (!given_.empty()) compare_untouched(outputs);
    found_.compared = compared_.size();
    return found_;
  }

 private:
  using Visitor = std::function<void(size_t index, const StepReport&, const StepReport::Output&)>;

  NamedTensors observe(const Session& session, const Visitor& visit) {
    steps_seen_ = 0;
    return run_(session, &session == &optimised_ ? inputs_ : guided_inputs_,
                {.observer = [&](const StepReport& step) {
                  for (const StepReport::Output& output : step.outputs) visit(steps_seen_, step, output);
                  ++steps_seen_;
                }});
  }

  // Keeps what the decisions read, and divides the values into groups that fit the budget.
  NamedTensors survey_optimised(size_t budget) {
    Names decisive;
    for (const Decision& decision : decisions_)
      decisive.insert(decision.operands.begin(), decision.operands.end());
    size_t bytes = 0;
    size_t room = budget / 2;
    NamedTensors outputs =
        observe(optimised_, [&](size_t index, const StepReport& step, const StepReport::Output& output) {
          const std::string& name = output.array.name;
          const Tensor tensor = to_tensor(output.array);
          if (!found_.first_nan && holds_nan(tensor))
            found_.first_nan = {Divergence::Cause::Nan, index, without_elements(step), name};
          if (name.empty()) return;
          const bool is_given = is_float(tensor.dtype())
                                    ? decisive.contains(name)
                                    : is_integer(tensor.dtype()) && quantized_.contains(name);
          if (is_given && tensor.kind() == Kind::Tensor && !given_.contains(name) && tensor.bytes() <= room) {
            given_[name] = in_model_layout(output).clone();
            makers_[name] = {Divergence::Cause::Decision, index, without_elements(step), name};
            room -= tensor.bytes();
          }
          bytes += tensor.bytes();
          if (bytes > budget && !groups_.back().empty()) {
            groups_.emplace_back();
            bytes = tensor.bytes();
          }
          groups_.back().insert(name);
        });
    found_.steps = steps_seen_;
    std::erase_if(decisions_, [&](const Decision& decision) { return maker_for(decision) == nullptr; });
    return outputs;
  }

  // The step of the optimised run that gave the decision an operand.
  const Divergence* maker_for(const Decision& decision) const {
    for (const std::string& name : decision.operands) {
      if (makers_.contains(name)) return &makers_.at(name);
    }
    return nullptr;
  }

  void report(Divergence divergence) {
    divergence.step = without_elements(divergence.step);
    if (!found_.first || divergence.index < found_.first->index) found_.first = std::move(divergence);
  }

  void compare_group(const Names& group) {
    ValuesByName expected;
    guided_outputs_ = observe(*guided_, [&](size_t, const StepReport&, const StepReport::Output& output) {
      if (group.contains(output.array.name)) expected[output.array.name] = in_model_layout(output).clone();
    });
    if (expected.empty()) return;
    observe(optimised_, [&](size_t index, const StepReport& step, const StepReport::Output& output) {
      const auto wanted = expected.extract(output.array.name);
      if (!wanted || found_.first) return;
      Tensor actual = in_model_layout(output);
      if (actual.kind() == Kind::Tensor && actual.count() == wanted.mapped().count())
        actual = actual.reshaped(wanted.mapped().shape());
      compare_value({{}, index, step, wanted.key()}, actual, wanted.mapped());
    });
  }

  Comparison compare_loosely(const Tensor& actual, const Tensor& expected) const {
    // Fused steps round once where the plain run rounds to 8 or 11 bits after every node.
    const double rtol = std::max(tolerance_.rtol, is_half(expected.dtype()) ? 1e-2 : 0);
    return compare(actual, expected, {rtol, tolerance_.atol + rtol * survey(as_table(expected)).magnitude});
  }

  void compare_value(Divergence place, const Tensor& actual, const Tensor& expected) {
    const Comparison comparison = compare_loosely(actual, expected);
    const Survey plain = survey(expected);
    const bool is_known = !compared_.insert(place.value).second;
    if (plain.magnitude > 0)
      found_.largest_error = std::max(found_.largest_error, comparison.max_error / plain.magnitude);
    if (comparison.matches()) return;
    if (quantized_.contains(place.value) && differ_by_ties(actual, expected)) {
      if (!is_known) found_.near_ties += comparison.differing;
      return;
    }
    place.cause = survey(actual).nans > plain.nans ? Divergence::Cause::Nan : Divergence::Cause::Difference;
    place.problem = comparison.problem;
    report(std::move(place));
  }

  ValuesByName values_of(const Session& session, const NamedTensors& inputs, const Names& names) const {
    ValuesByName values;
    for (auto& [name, tensor] : run_(session, inputs, {.outputs = {names.begin(), names.end()}}))
      values[name] = std::move(tensor);
    return values;
  }

  // The guided run has hidden what the decisions change. Here the plain run makes its own.
  void compare_untouched(const NamedTensors& outputs) {
    Names results;
    Names involved;
    for (const Decision& decision : decisions_) {
      results.insert(decision.result);
      involved.insert(decision.result);
      involved.insert(decision.operands.begin(), decision.operands.end());
    }
    involved.erase("");
    for (const NamedTensor& output : outputs) results.insert(output.name);
    const ValuesByName guided =
        involved.empty() ? ValuesByName() : values_of(*guided_, guided_inputs_, involved);
    guided_.reset();
    const ValuesByName plain =
        values_of(Session(optimised_.model(), as_written(optimised_.options())), inputs_, results);

    for (const Decision& decision : decisions_) {
      if (quantized_.contains(decision.result) && compared_.contains(decision.result))
        continue;  // counted already
      const Ruling ruling = rule_on(decision, given_, guided, plain.at(decision.result), tolerance_);
      found_.near_ties += ruling.near_ties;
      if (ruling.problem.empty()) continue;
      Divergence divergence = *maker_for(decision);
      divergence.problem =
          format("at the {} that gives \"{}\", {}", decision.op, decision.result, ruling.problem);
      report(std::move(divergence));
    }
    for (const auto& [name, tensor] : outputs) {
      const Comparison comparison = compare_loosely(tensor, plain.at(name));
      if (comparison.matches()) continue;
      found_.moved_outputs += std::max<int64_t>(comparison.differing, 1);
      if (found_.near_ties == 0)
        report({Divergence::Cause::Difference, found_.steps, {}, name, comparison.problem});
    }
  }

  const Session& optimised_;
  const NamedTensors& inputs_;
  const Tolerance tolerance_;
  const RunFunction& run_;

  const Names quantized_;
  std::vector<Decision> decisions_;
  ValuesByName given_;  // the optimised run's values that they read
  std::map<std::string, Divergence> makers_;
  std::vector<Names> groups_ = {Names()};

  std::optional<Session> guided_;  // the plain run that decides on those values
  NamedTensors guided_inputs_;
  NamedTensors guided_outputs_;
  size_t steps_seen_ = 0;
  Names compared_;
  Verification found_;
};

}  // namespace

bool holds_nan(const Tensor& tensor) { return survey(tensor).nans != 0; }

Verification find_divergence(const Session& optimised, const NamedTensors& inputs, const Tolerance& tolerance,
                             size_t budget, const RunFunction& run) {
  return Search(optimised, inputs, tolerance, run).run(budget);
}

}  // namespace onnxrun::toolkit
