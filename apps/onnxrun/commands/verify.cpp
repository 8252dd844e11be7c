// onnxrun verify: finds the first step at which optimised and plain runs differ.
#include <algorithm>

#include "commands/model_command.h"
#include "core/log.h"
#include "print/console.h"
#include "print/json.h"
#include "process/process.h"

namespace onnxrun::cli {
namespace {

std::string text_of(const Divergence& divergence) {
  const auto& [cause, index, step, value, problem] = divergence;
  const char* verb = cause == Divergence::Cause::Nan ? "makes a NaN" : "differs";
  const std::string place = step.op.empty()
                                ? format("output \"{}\" {}", value, verb)
                                : format("step {} ({}, kernel {}; nodes {}) {} in \"{}\"", index, step.op,
                                         step.kernel, join(step.nodes, ", "), verb, value);
  return printable(problem.empty() ? place : format("{}: {}", place, problem)) + "\n";
}

std::string text_of(const Verification& result) {
  if (result.first) return text_of(*result.first);
  std::string text =
      format("the runs agree: {} compared over {}, with a largest relative error of {:.2g}\n",
             counted(result.compared, "value"), counted(result.steps, "step"), result.largest_error);
  if (result.near_ties != 0) {
    text += format("excused {}, for which the outputs differ in {}\n", counted(result.near_ties, "near tie"),
                   counted(result.moved_outputs, "element"));
  }
  return result.first_nan ? text + "as the model has it, " + text_of(*result.first_nan) : text;
}

class Verify final : public ModelCommand {
 public:
  Usage usage() override {
    return usage_with({tolerance_flags(tolerance_)},
                      "  onnxrun verify model.onnx --input x.npy\n"
                      "  onnxrun verify model.onnx --random --dim frames=5 --optimize direct --json\n");
  }

  int execute() override {
    const Session& optimised = start();
    input_.feed.random = true;
    const Inputs inputs = read(input_bindings());
    for (const auto& [name, tensor] : inputs.tensors) {
      if (holds_nan(tensor)) log(Severity::Warning, format("input \"{}\" already holds a NaN", name));
    }

    const size_t budget = std::min<size_t>(optimised.options().memory_limit / 4, size_t{1} << 30);
    const Verification result = find_divergence(optimised, inputs.tensors, tolerance_, budget, run_watched);
    print(json_ ? verify_json(result) : text_of(result));
    return result.first ? 1 : 0;
  }

 private:
  Tolerance tolerance_;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<Verify>(); }

}  // namespace onnxrun::cli
