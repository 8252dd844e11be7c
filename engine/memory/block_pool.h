// Keeps the memory of finished runs for the next ones.
#pragma once

#include <memory>

#include "core/tensor.h"

namespace onnxrun {

// A block goes back to the pool when its last holder lets go, and may outlive the pool. Thread-safe.
class BlockPool {
 public:
  BlockPool();

  // At least `bytes`. All plans share one arena, which grows to the largest; runs that overlap get one each.
  std::shared_ptr<const Block> take_arena(size_t bytes);

  // At most a few times `bytes`, since the caller may keep a result for long. The account is not charged, as
  // the result is the caller's once the run is over.
  std::shared_ptr<const Block> take_result(size_t bytes);

  // For a result that begins with the bytes of `start`. If that is an earlier result with room behind it
  // that nothing has used, it is the same block. Otherwise it is a new one, with room to grow.
  std::shared_ptr<const Block> extend(const Tensor& start, size_t bytes);

  // Of the arenas that no run is using.
  size_t idle_bytes() const;
  void free_idle();

  // Result blocks of earlier runs are freed as soon as this one turns out to need other sizes.
  void begin_run();

 private:
  struct Shelves;
  struct Return;

  std::shared_ptr<const Block> take_result(size_t bytes, size_t spare_bytes);

  std::shared_ptr<Shelves> shelves_;
};

}  // namespace onnxrun
