#include "commands/model_command.h"

#include "arguments/bindings.h"
#include "core/log.h"
#include "core/system/deadline.h"

namespace onnxrun::cli {
namespace {

// An array is taken as it is, which somebody who gives these does not expect.
void warn_of_idle_options(const FeedOptions& feed, const Inputs& inputs) {
  const auto warn_if = [](bool is_idle, const char* flag, const char* kind) {
    if (is_idle) log(Severity::Warning, format("{} has no effect, as no input is {}", flag, kind));
  };
  warn_if(feed.framing.resize && !inputs.picture, "--resize", "a picture");
  warn_if(feed.framing.crop && !inputs.picture, "--crop", "a picture");
  warn_if(feed.framing.letterbox && !inputs.picture, "--letterbox", "a picture");
  warn_if(feed.rate != 0 && !inputs.has_sound, "--rate", "sound");
  warn_if(feed.context != 0 && !inputs.has_sound, "--context", "sound");
  warn_if(feed.chunk != 0 && !inputs.has_sound && !inputs.has_table, "--chunk", "sound or a table");
  warn_if(!feed.table.columns.empty() && !inputs.has_table, "--columns", "a table");
}

}  // namespace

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
  warn_of_idle_options(input_.feed, inputs);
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
