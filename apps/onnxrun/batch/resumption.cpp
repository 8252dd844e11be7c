#include "batch/resumption.h"

#include "core/log.h"

namespace onnxrun::cli {

void Resumption::identify(Item& item) {
  if (item.part) return;
  item.digest = digest_of_inputs(item.inputs);
  if (chained_ && item.digest) item.digest = chain_ = digest_of(std::to_string(*item.digest), chain_);
}

bool Resumption::is_done(const Item& item) {
  using State = Record::State;
  const Bindings targets = item.all_targets();
  if (!resume_ || targets.empty()) return false;
  for (const Binding& target : targets) {
    const State state = record_.state_of(target.path, provenance_of(item, target.path));
    const char* changed = state == State::OtherModel     ? "the model has"
                          : state == State::OtherOptions ? "the options have"
                          : state == State::OtherInputs  ? "their inputs have"
                                                         : nullptr;
    if (changed != nullptr)
      log(Severity::Notice,
          format("doing items again, as {} changed since their results were made", changed));
    if (state != State::Current) return false;
  }
  return true;
}

Provenance Resumption::provenance_of(const Item& item, const std::string& path) {
  std::call_once(model_read_, [&] { model_digest_ = digest_of_model(model_); });
  Digest options = options_;
  for (const Binding& target : item.all_targets()) {
    if (target.path == path) options = digest_of(target.name, options);
  }
  return {model_digest_, options, item.digest};
}

}  // namespace onnxrun::cli
