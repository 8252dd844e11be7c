// How the process ends: by a failure, a signal or the clock. No way leaves half a file behind.
#pragma once

#include <memory>
#include <string>

#include "core/tensor.h"
#include "onnxrun.h"

namespace onnxrun::cli {

// To be called before any thread starts.
void handle_signals();

// A batch holds its finished results open until their turn comes.
void allow_many_open_files();

// Ends the process at once, from any thread. The kernel frees memory faster than destructors would.
[[noreturn]] void exit_now(int code);

// For use in a catch block.
std::string current_error_message();
[[noreturn]] void exit_with_current_error();

// The engine looks at the clock between steps and tasks. This ends the process if a run has still not come
// back `grace` seconds after its `timeout`, unless that is zero.
class Watchdog {
 public:
  explicit Watchdog(double timeout, double grace = 0.5);
  ~Watchdog();

 private:
  struct Timer;
  std::unique_ptr<Timer> timer_;
};

// Under --timeout, whatever the kernels do.
NamedTensors run_watched(const Session& session, const NamedTensors& inputs, const RunOptions& options);

}  // namespace onnxrun::cli
