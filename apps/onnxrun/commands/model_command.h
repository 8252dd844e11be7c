// What the commands that work on one model have in common.
#pragma once

#include <optional>

#include "arguments/command.h"
#include "arguments/inputs.h"
#include "runtime/runner.h"

namespace onnxrun::cli {

class ModelCommand : public Command {
 protected:
  // The shared flags around the command's `own`.
  Usage usage_with(std::vector<FlagGroup> own, std::string examples);

  // Loads the model. The runner is a member so that the process ends without taking it apart.
  const Runner& start();

  // What --input and --random give.
  Inputs given_inputs() const;

  // Under --timeout, whatever the kernels do.
  static NamedTensors run(const Runner& runner, const NamedTensors& inputs, const Request& request = {});

  std::string model_path_;
  Options options_;
  InputOptions input_options_;
  bool json_ = false;
  std::optional<Runner> runner_;
};

}  // namespace onnxrun::cli
