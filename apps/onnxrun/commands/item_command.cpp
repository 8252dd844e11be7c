#include "commands/item_command.h"

#include <algorithm>

namespace onnxrun::cli {

Usage ItemCommand::usage_for_items(std::vector<FlagGroup> own, std::string examples) {
  std::ranges::move(result_.groups(), std::back_inserter(own));
  own.push_back(input_.stream_flags());
  return usage_with(std::move(own), std::move(examples));
}

void ItemCommand::prepare() {
  start();
  result_.settle(model());
  if (!input_.feed.carried.empty()) carry_.emplace(input_.feed);
}

Results ItemCommand::compute(const Item& item, Bindings wanted, const Runner& run) {
  if (carry_ && item.part && item.part->index == 0) carry_->restart();
  Inputs inputs = read(item.inputs, item.part ? &*item.part : nullptr);
  if ((result_.pictures.overlay || result_.pictures.source_size) && !inputs.picture)
    fail(Fault::Usage, "{} needs an input that is a picture",
         result_.pictures.overlay ? "--overlay" : "--source-size");
  if (carry_) carry_->give(inputs.tensors);
  for (const auto& [input, output] : input_.feed.carried) wanted.push_back({output});
  Results results{run(inputs.tensors, {values_to_request(wanted, model())}), std::move(inputs.picture)};
  if (carry_) carry_->take(results.values);
  return results;
}

Findings ItemCommand::examine(Results& results) const {
  Findings findings = findings_of(results.values, result_.findings,
                                  results.picture ? std::optional(results.picture->placement) : std::nullopt);
  results.boxes = findings.boxes;
  return findings;
}

void ItemCommand::protect_shared_files(Claims& claims) const {
  ModelCommand::protect_shared_files(claims);
  claims.protect(result_.labels_path);
}

}  // namespace onnxrun::cli
