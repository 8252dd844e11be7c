// The progress bar and the closing tally of a batch.
#pragma once

#include <cstddef>

#include "batch/items.h"
#include "core/system/deadline.h"

namespace onnxrun::cli {

class Progress {
 public:
  // A `total` of zero is an unknown one, and shows no bar.
  explicit Progress(size_t total) : total_(total) {}

  void count(const Item& item);
  size_t failed() const { return failed_; }
  void finish() const;

 private:
  double rate() const { return static_cast<double>(succeeded_ + failed_) / (now() - start_); }

  size_t total_;
  size_t succeeded_ = 0;
  size_t failed_ = 0;
  size_t skipped_ = 0;
  double start_ = now();
  double last_shown_ = 0;
};

}  // namespace onnxrun::cli
