// onnxrun inspect: what a model needs, and how it will run.
#include "arguments/random_inputs.h"
#include "commands/model_command.h"
#include "ops/table.h"
#include "print/console.h"
#include "print/description.h"
#include "print/dot.h"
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
    const Model model = load_model(model_path_, options_);
    check_dimension_names(model, input_options_);
    if (dot_) {
      print(to_dot(model));
      return 0;
    }
    const Strings unsupported = unsupported_operators(model.graph);
    std::optional<PlanInfo> plan;
    if (plan_ && unsupported.empty()) plan = make_plan(model);

    if (json_) {
      Json report = model_json(model, unsupported);
      if (plan) add_plan(report, *plan);
      print(report.line());
    } else {
      print(model_text(model, unsupported) + (plan ? plan_text(*plan) : ""));
    }
    if (!unsupported.empty())
      fail("{}: cannot run, for {}", model_path_, counted(unsupported.size(), "unsupported operator"));
    return 0;
  }

 private:
  PlanInfo make_plan(const Model& model) {
    input_options_.random = input_options_.shapes_only = true;
    runner_.emplace(model, options_);
    const Inputs inputs = given_inputs();
    const Watchdog watchdog(options_.timeout);
    return runner_->plan(inputs.tensors);
  }

  bool plan_ = false;
  bool dot_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace onnxrun::cli
