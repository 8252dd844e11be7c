// onnxrun inspect: what a model needs, and how it will run.
#include "commands/model_command.h"
#include "core/array.h"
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
    input_.feed.random = input_.feed.shapes_only = true;
    const Session& session = start();
    const Inputs inputs = read(input_bindings());
    const Watchdog watchdog(options_.timeout);
    return session.plan(to_arrays(inputs.tensors));
  }

  bool plan_ = false;
  bool dot_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace onnxrun::cli
