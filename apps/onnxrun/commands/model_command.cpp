#include "commands/model_command.h"

#include "core/log.h"
#include "core/system/deadline.h"
#include "process/process.h"

namespace onnxrun::cli {

Usage ModelCommand::usage_with(std::vector<FlagGroup> own, std::string examples) {
  own.insert(own.begin(),
             {{"Arguments", {model_operand(model_path_), json_flag(json_)}}, input_options_.flags()});
  own.insert(own.end(), {input_options_.picture_flags(), engine_flags(options_)});
  return {std::move(own), std::move(examples)};
}

const Runner& ModelCommand::start() {
  const double begin = now();
  const Runner& runner = runner_.emplace(load_model(model_path_, options_), options_);
  log(Severity::Debug, format("loaded {} in {:.1f} ms, to run on {}", model_path_, 1e3 * (now() - begin),
                              counted(runner.options().threads, "thread")));
  return runner;
}

Inputs ModelCommand::given_inputs() const {
  return read_inputs(runner_->model(), input_options_, runner_->options().memory_limit);
}

NamedTensors ModelCommand::run(const Runner& runner, const NamedTensors& inputs, const Request& request) {
  const Watchdog watchdog(runner.options().timeout);
  return runner.run(inputs, request);
}

}  // namespace onnxrun::cli
