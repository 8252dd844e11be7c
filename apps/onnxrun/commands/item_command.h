// What `run` and `batch` do alike with each item.
#pragma once

#include "arguments/result_flags.h"
#include "commands/model_command.h"
#include "toolkit/feed/carry.h"

namespace onnxrun::cli {

class ItemCommand : public ModelCommand {
 protected:
  Usage usage_for_items(std::vector<FlagGroup> own, std::string examples);

  // Starts the session, and reads the labels.
  void prepare();

  // Reads the item's inputs, and has `run` compute the outputs and the `wanted` values.
  using Runner = std::function<NamedTensors(const NamedTensors& inputs, const RunOptions& options)>;
  Results compute(const Item& item, Bindings wanted, const Runner& run);

  // Gives the results their boxes too.
  Findings examine(Results& results) const;

  void protect_shared_files(Claims& claims) const override;

  ResultFlags result_;

 private:
  std::optional<Carry> carry_;  // with which items must come one at a time
};

}  // namespace onnxrun::cli
