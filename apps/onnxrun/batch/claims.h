// Which files a command reads and writes, so that no result takes the place of an input or of another result.
#pragma once

#include <mutex>
#include <unordered_map>

#include "batch/items.h"

namespace onnxrun::cli {

// Files are known by hashes, to keep this small. Two that hashed alike would be refused, never overwritten.
class Claims {
 public:
  void protect(const std::string& input);

  // Takes the item's targets, or gives it a problem.
  void claim(Item& item);

  // For a script that has had its answer, and may now use the same files again.
  void release(const Item& item);

 private:
  struct Writer {
    size_t item;  // the hash of its name
    bool is_answered = false;
  };

  std::string problem_with(const Item& item, const std::string& target) const;

  std::mutex mutex_;
  std::unordered_map<size_t, int> readers_;  // how many have not been answered
  std::unordered_map<size_t, Writer> writers_;
};

}  // namespace onnxrun::cli
