#include "core/log.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <unordered_set>

namespace onnxrun {
namespace {

void print_warnings(Severity severity, const std::string& message) {
  if (severity == Severity::Warning) std::fprintf(stderr, "onnxrun: warning: %s\n", message.c_str());
}

std::atomic<LogSink> current_sink = print_warnings;

bool is_new(const std::string& message) {
  constexpr size_t kRemembered = 1000;
  static std::mutex mutex;
  static std::unordered_set<std::string> seen;
  const std::scoped_lock lock(mutex);
  if (seen.size() == kRemembered) seen.clear();
  return seen.insert(message).second;
}

}  // namespace

void set_log_sink(LogSink sink) { current_sink = sink; }

void log(Severity severity, const std::string& message) {
  if (severity == Severity::Debug || is_new(message)) current_sink.load()(severity, message);
}

}  // namespace onnxrun
