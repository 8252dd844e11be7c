// onnxrun verify: finds the first step at which optimised and plain runs differ.
#include <algorithm>

#include "check/divergence.h"
#include "commands/model_command.h"
#include "core/log.h"
#include "print/console.h"
#include "print/steps.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

std::string text_of(const Verification& result) {
  if (!result.first) {
    return format("the runs agree: {} compared over {}, with a largest relative error of {:.2g}",
                  counted(result.compared, "value"), counted(result.steps, "step"), result.largest_error);
  }
  const auto& [cause, index, step, value, problem] = *result.first;
  const char* verb = cause == Divergence::Cause::Nan ? "makes a NaN" : "differs";
  if (step.op.empty()) return format("output \"{}\" {}: {}", value, verb, problem);
  return format("step {} ({}, kernel {}; nodes {}) {} in \"{}\": {}", index, step.op, step.kernel,
                join(step.nodes, ", "), verb, value, problem);
}

Json json_of(const Verification& result) {
  Json first;
  if (result.first) {
    const auto& [cause, index, step, value, problem] = *result.first;
    first = step_json(step);
    first.add("step", index).add("cause", cause == Divergence::Cause::Nan ? "nan" : "difference");
    first.add("value", value).add("error", problem);
  }
  return Json::object({{"ok", !result.first},
                       {"steps", result.steps},
                       {"compared", result.compared},
                       {"largest_error", result.largest_error},
                       {"first", first}});
}

class Verify final : public ModelCommand {
 public:
  Usage usage() override {
    return usage_with({tolerance_flags(tolerance_)},
                      "  onnxrun verify model.onnx --input x.npy\n"
                      "  onnxrun verify model.onnx --random --dim frames=5 --optimize direct --json\n");
  }

  int execute() override {
    const Runner& optimised = start();
    input_options_.random = true;
    const Inputs inputs = given_inputs();
    for (const auto& [name, tensor] : inputs.tensors) {
      if (holds_nan(tensor)) log(Severity::Warning, format("input \"{}\" already holds a NaN", name));
    }

    const size_t budget = std::min<size_t>(optimised.options().memory_limit / 4, size_t{1} << 30);
    const Verification result = find_divergence(optimised, inputs.tensors, tolerance_, budget);
    print(json_ ? json_of(result).line() : printable(text_of(result)) + "\n");
    return result.first ? 1 : 0;
  }

 private:
  Tolerance tolerance_;
};

}  // namespace

std::unique_ptr<Command> verify_command() { return std::make_unique<Verify>(); }

}  // namespace onnxrun::cli
