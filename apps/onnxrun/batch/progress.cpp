#include "batch/progress.h"

#include <cmath>

#include "core/log.h"
#include "print/console.h"

namespace onnxrun::cli {

void Progress::count(const Item& item) {
  ++(item.is_done ? skipped_ : item.problem.empty() ? succeeded_ : failed_);
  constexpr double kRedrawSeconds = 0.1;
  if (total_ == 0 || item.is_done || now() - last_shown_ < kRedrawSeconds) return;
  last_shown_ = now();

  constexpr size_t kWidth = 24;
  const size_t done = succeeded_ + failed_ + skipped_;
  const int64_t left = std::lround(static_cast<double>(total_ - done) / rate());
  show_status(format("[{:{}}] {}/{}  {:.2f}/s  {}:{:02}:{:02} left{}",
                     std::string(kWidth * done / total_, '#'), kWidth, done, total_, rate(), left / 3600,
                     left / 60 % 60, left % 60, failed_ == 0 ? "" : format("  {} failed", failed_)));
}

void Progress::finish() const {
  show_status("");
  log(failed_ == 0 ? Severity::Notice : Severity::Warning,
      format("{} ok, {} failed{}, in {:.1f} s", succeeded_, failed_,
             skipped_ == 0 ? "" : format(", {} skipped", skipped_), now() - start_));
}

}  // namespace onnxrun::cli
