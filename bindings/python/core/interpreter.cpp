#include "interpreter.h"

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace onnxrun::python {
namespace {

std::atomic<int> working = 0;
std::atomic<bool> is_exiting = false;

// A daemon thread must be out of the engine before the engine's statics are destroyed.
void wait_for_daemons() {
  constexpr int kMostMilliseconds = 10'000;
  is_exiting = true;
  for (int waited = 0; working > 0 && waited < kMostMilliseconds; ++waited) usleep(1000);
}

[[noreturn]] void hang() {
  for (;;) pause();
}

// Before 3.14, an interpreter that is ending unwinds a thread that asks for the GIL, which C++ cannot
// survive.
void take_gil(PyThreadState* thread) {
  if (is_exiting) hang();
  try {
    PyEval_RestoreThread(thread);
  } catch (const abi::__forced_unwind&) {
    hang();
  }
}

bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

}  // namespace

void watch_interpreter() {
  Py_AtExit(wait_for_daemons);
  pthread_atfork(nullptr, nullptr, [] { working = 0; });
}

void without_gil(const std::function<void(const std::function<bool()>&)>& work) {
  bool is_interrupted = false;
  std::exception_ptr failure;
  ++working;
  PyThreadState* const thread = PyEval_SaveThread();
  const auto should_cancel = [&] {
    if (is_exiting) return true;
    if (!is_main_thread()) return false;  // no other runs signal handlers
    take_gil(thread);
    is_interrupted = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    return is_interrupted;
  };
  try {
    work(should_cancel);
  } catch (...) {
    failure = std::current_exception();
  }
  --working;
  take_gil(thread);
  if (is_interrupted) throw nanobind::python_error();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace onnxrun::python
