// Keeps the record of what a batch has done, and finds there what --resume may skip.
#pragma once

#include "batch/items.h"
#include "toolkit/save/record.h"

namespace onnxrun::cli {

class Resumption {
 public:
  // `options` is their digest. If items are `chained`, each depends on the inputs of all before it.
  Resumption(const ModelInfo& model, Digest options, bool resume, bool chained)
      : model_(model), options_(options), resume_(resume), chained_(chained) {}

  // Gives the item its digest. A part has that of its file already.
  void identify(Item& item);

  // Whether it may be skipped. Says once why a result that exists will not do.
  bool is_done(const Item& item);

  // A result counts only once its row is out, so that no interruption loses a row.
  void before_commit(const std::string& path) { record_.begin(path); }
  void after_row(const Item& item, const std::string& path) {
    record_.finish(path, provenance_of(item, path));
  }

 private:
  Provenance provenance_of(const Item& item, const std::string& path);

  const ModelInfo& model_;
  const Digest options_;
  const bool resume_;
  const bool chained_;
  std::once_flag model_read_;
  Digest model_digest_ = 0;
  Digest chain_ = 0;
  Record record_;
};

}  // namespace onnxrun::cli
