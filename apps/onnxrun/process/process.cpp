#include "process/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <semaphore>
#include <thread>

#include "core/array.h"
#include "print/console.h"
#include "print/cures.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::cli {
namespace {

// Dying by the signal, rather than exiting, lets a shell stop the loop that it is in.
void await_interruption(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  OutputFile::abandon_all();
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
  _exit(128 + number);  // the first process of a container survives that
}

// Models and arrays are mapped, so this is what a file that shrinks, or a disk that fails, looks like.
void report_lost_mapping(int) {
  constexpr std::string_view kMessage =
      "error: a file was cut short or became unreadable while it was in use\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(static_cast<int>(Fault::Run));
}

}  // namespace

void handle_signals() {
  // The write then fails, and is reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, report_lost_mapping);

  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup has it ignored
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(await_interruption, signals).detach();
}

void allow_many_open_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void exit_now(int code) {
  show_status("");
  OutputFile::abandon_all();
  _exit(code);
}

std::string current_error_message() {
  try {
    throw;
  } catch (const Error& error) {
    return message_of(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::length_error&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown failure";
  }
}

void exit_with_current_error() {
  Fault fault = Fault::Run;
  try {
    throw;
  } catch (const PipeClosed& error) {
    exit_now(static_cast<int>(error.fault()));  // `| head` is nothing to complain of
  } catch (const Error& error) {
    fault = error.fault();
    print_error(message_of(error));
  } catch (...) {
    print_error(current_error_message());
  }
  exit_now(static_cast<int>(fault));
}

struct Watchdog::Timer {
  std::binary_semaphore finished{0};
  std::thread thread;
};

Watchdog::Watchdog(double timeout, double grace) {
  if (timeout <= 0) return;
  constexpr double kLongestWait = 1e9;  // more would overflow the clock
  const std::chrono::duration<double> patience(std::min(timeout + grace, kLongestWait));
  timer_ = std::make_unique<Timer>();
  timer_->thread = std::thread([this, timeout, patience] {
    if (timer_->finished.try_acquire_for(patience)) return;
    print_error(message_of({Fault::Run, format("the run timed out after {} s", timeout), {"timeout"}}));
    exit_now(static_cast<int>(Fault::Run));
  });
}

Watchdog::~Watchdog() {
  if (!timer_) return;
  timer_->finished.release();
  timer_->thread.join();
}

NamedTensors run_watched(const Session& session, const NamedTensors& inputs, const RunOptions& options) {
  const Watchdog watchdog(session.options().timeout);
  return to_tensors(session.run(to_arrays(inputs), options));
}

}  // namespace onnxrun::cli
