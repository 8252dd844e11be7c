// onnxrun inspect: what a model needs, and how it will run.
#include "commands/model_command.h"
#include "core/array.h"
#include "core/log.h"
#include "print/console.h"
#include "print/description.h"
#include "print/dot.h"
#include "print/json.h"
#include "process/process.h"

namespace onnxrun::cli {
namespace {

class Inspect final : public ModelCommand {
 public:
  Usage usage() override {
    return usage_with({{"Showing",
                        {{"--plan", "", "List the steps and their memory, for the shapes of --input or --dim",
                          turn_on(plan_)},
                         {"--dot", "", "Print the graph for Graphviz instead", turn_on(dot_)}}}},
                      "  onnxrun inspect model.onnx\n"
                      "  onnxrun inspect model.onnx --plan --dim height=768 --dim width=1024\n"
                      "  onnxrun inspect model.onnx --dot | dot -Tsvg > graph.svg\n");
  }

  int execute() override {
    if (dot_ && (json_ || plan_)) fail(Fault::Usage, "--dot goes with neither --json nor --plan");
    const ModelFile& file = load();
    if (dot_) {
      print(to_dot(file));
      return 0;
    }
    const Strings unsupported = file.unsupported();
    std::optional<PlanReport> plan;
    if (plan_ && unsupported.empty()) plan = make_plan();
    print(json_ ? inspect_json(file, unsupported, plan)
                : model_text(file, unsupported) + (plan ? plan_text(*plan) : ""));
    if (!unsupported.empty())
      fail("{}: cannot run, for {}", model_path_, counted(unsupported.size(), "unsupported operator"));
    return 0;
  }

 private:
  PlanReport make_plan() {
    const bool counts_tasks = options_.threads > 1;
    input_.feed.random = true;
    input_.feed.shapes_only = !counts_tasks;
    const Session& session = start();
    const Inputs inputs = read(input_bindings());
    const std::vector<Array> arrays = to_arrays(inputs.tensors);
    const Watchdog watchdog(options_.timeout);
    PlanReport plan = session.plan(arrays);
    if (counts_tasks) count_tasks(session, arrays, plan);
    return plan;
  }

  // Kernels divide their work as they run. Planning first has kept the packing of weights out of the count.
  static void count_tasks(const Session& session, const std::vector<Array>& inputs, PlanReport& plan) {
    auto next = plan.steps.begin();
    const auto observer = [&](const StepReport& step) {
      if (next != plan.steps.end()) (next++)->tasks = step.tasks;
    };
    try {
      session.run(inputs, {.observer = observer});
    } catch (const Error& error) {
      log(Severity::Notice, format("the tasks of some steps are not known: {}", error.what()));
    }
  }

  bool plan_ = false;
  bool dot_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace onnxrun::cli
