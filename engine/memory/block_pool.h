// Keeps the memory of finished runs for the next ones.
#pragma once

#include <memory>

#include "core/system/storage.h"

namespace onnxrun {

// A block goes back to the pool when its last holder lets go, and may outlive the pool. Thread-safe.
class BlockPool {
 public:
  BlockPool();

  // At least `bytes`. All plans share one arena, which grows to the largest; runs that overlap get one each.
  std::shared_ptr<const Block> take_arena(size_t bytes);

  // Exactly `bytes`, since the caller may keep a result for long.
  std::shared_ptr<const Block> take_result(size_t bytes);

  // Result blocks of earlier runs are freed as soon as this one turns out to need other sizes.
  void begin_run();

 private:
  struct Shelves;
  std::shared_ptr<Shelves> shelves_;
};

}  // namespace onnxrun
