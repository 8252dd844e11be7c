// What the commands that work on one model have in common.
#pragma once

#include <optional>

#include "arguments/command.h"
#include "arguments/input_flags.h"
#include "batch/claims.h"
#include "toolkit/feed/inputs.h"

namespace onnxrun::cli {

class ModelCommand : public Command {
 protected:
  // The shared flags around the command's `own`.
  Usage usage_with(std::vector<FlagGroup> own, std::string examples);

  // Loads the model, and checks the flags against it.
  const ModelFile& load();

  // Makes the session too.
  const Session& start();

  const ModelInfo& model() const { return file_->info(); }
  Bindings input_bindings() const;

  Inputs read(const Bindings& bindings, const Part* part = nullptr) const;

  // Has `claims` protect what every item reads.
  virtual void protect_shared_files(Claims& claims) const;

  // Fails if one of `targets` is a file that the command reads, `others` among them.
  void guard(const Bindings& targets, const Bindings& others = {}) const;

  std::string model_path_;
  Options options_;
  InputFlags input_;
  bool json_ = false;

  // Members, so that the process ends without taking them apart.
  std::optional<ModelFile> file_;
  std::optional<Session> session_;
};

}  // namespace onnxrun::cli
