#include "commands/model_command.h"

#include "arguments/bindings.h"
#include "core/log.h"
#include "core/system/deadline.h"

namespace onnxrun::cli {

Usage ModelCommand::usage_with(std::vector<FlagGroup> own, std::string examples) {
  own.insert(own.begin(), {{"Arguments", {model_operand(model_path_), json_flag(json_)}}, input_.flags()});
  own.insert(own.end(), {input_.picture_flags(), input_.sound_and_table_flags(), engine_flags(options_)});
  return {std::move(own), std::move(examples)};
}

const ModelFile& ModelCommand::load() {
  if (!file_) input_.check(file_.emplace(model_path_, options_));
  return *file_;
}

const Session& ModelCommand::start() {
  const double begin = now();
  options_ = session_.emplace(load(), options_).options();
  input_.feed.memory_limit = options_.memory_limit;
  log(Severity::Debug, format("loaded {} in {:.1f} ms, to run on {}", model_path_, 1e3 * (now() - begin),
                              counted(options_.threads, "thread")));
  return *session_;
}

Bindings ModelCommand::input_bindings() const { return bind_inputs(input_.arguments, model()); }

Inputs ModelCommand::read(const Bindings& bindings, const Part* part) const {
  Inputs inputs = read_inputs(model(), bindings, input_.feed, part);
  for (const std::string& name : inputs.guessed)
    log(Severity::Notice, format("the free dimension {0} is taken as 1; set it with --dim {0}=SIZE", name));
  return inputs;
}

void ModelCommand::protect_shared_files(Claims& claims) const {
  claims.protect(model_path_);
  for (const std::string& path : model().data_files) claims.protect(path);
}

void ModelCommand::guard(const Bindings& targets, const Bindings& others) const {
  Claims claims;
  protect_shared_files(claims);
  for (const Bindings& files : {input_bindings(), others}) {
    for (const Binding& file : files) claims.protect(file.path);
  }
  Item item{.targets = targets};
  claims.claim(item);
  if (!item.problem.empty()) fail(Fault::Usage, "{}", item.problem);
}

}  // namespace onnxrun::cli
