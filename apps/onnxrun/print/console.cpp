// The one file that includes spdlog.
#include "print/console.h"

#include <fcntl.h>
#include <spdlog/details/log_msg.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "core/log.h"
#include "toolkit/system/descriptor.h"
#include "toolkit/system/output_file.h"
#include "vocabulary.h"

namespace onnxrun::cli {
namespace {

Verbosity current_verbosity = Verbosity::Normal;
std::mutex status_mutex;
std::string status;

// Spaces rather than a terminal's codes, which NO_COLOR and dumb terminals would not want.
void erase_status() {
  if (!status.empty()) std::fprintf(stderr, "\r%*s\r", static_cast<int>(status.size()), "");
}

template <class Work>
void above_status(const Work& write) {
  const std::scoped_lock lock(status_mutex);
  erase_status();
  write();
  std::fputs(status.c_str(), stderr);
}

spdlog::sinks::sink& log_sink() {
  static const auto sink = [] {
    const char* no_color = std::getenv("NO_COLOR");
    const bool plain = no_color != nullptr && *no_color != '\0';
    auto made = std::make_unique<spdlog::sinks::ansicolor_stderr_sink_mt>(
        plain ? spdlog::color_mode::never : spdlog::color_mode::automatic);
    made->set_pattern("%^%n:%$ %v");
    return made;
  }();
  return *sink;
}

void write_log(spdlog::level::level_enum level, const char* label, const std::string& message) {
  Strings lines = split(message, '\n');
  for (std::string& line : lines) line = printable(line);
  const std::string text = join(lines, "\n");
  above_status([&] { log_sink().log({label, level, text}); });
}

void pass_on(Severity severity, const std::string& message) {
  if (current_verbosity == Verbosity::Quiet) return;
  if (severity == Severity::Warning) {
    write_log(spdlog::level::warn, "warning", message);
  } else if (severity == Severity::Notice) {
    write_log(spdlog::level::info, "note", message);
  } else if (current_verbosity == Verbosity::Verbose) {
    write_log(spdlog::level::debug, "debug", message);
  }
}

// A log on a full disk must not be left with half a row, to which the next run would add its first.
void write_whole(std::string_view text) {
  const ssize_t written = std::max<ssize_t>(write(STDOUT_FILENO, text.data(), text.size()), 0);
  if (written == std::ssize(text)) return;
  const off_t start = lseek(STDOUT_FILENO, 0, SEEK_CUR) - written;
  try {
    write_all(STDOUT_FILENO, text.substr(written), "standard output");
  } catch (const Error&) {
    const off_t end = lseek(STDOUT_FILENO, 0, SEEK_CUR);
    struct stat status{};
    const bool ends_the_file = written != 0 && fstat(STDOUT_FILENO, &status) == 0 && status.st_size == end;
    if (ends_the_file && end - start < std::ssize(text)) std::ignore = ftruncate(STDOUT_FILENO, start);
    throw;
  }
}

}  // namespace

void print(std::string_view text) {
  static const bool shares_screen = isatty(STDOUT_FILENO) != 0;
  shares_screen ? above_status([&] { write_whole(text); }) : write_whole(text);
}

void start_on_a_new_line() {
  struct stat status{};
  if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return;
  const Descriptor log(open("/proc/self/fd/1", O_RDONLY | O_CLOEXEC));
  char last = '\n';
  if (pread(log.get(), &last, 1, status.st_size - 1) == 1 && last != '\n') print("\n");
}

void start_logging() { set_log_sink(pass_on); }
void set_verbosity(Verbosity verbosity) { current_verbosity = verbosity; }
Verbosity verbosity() { return current_verbosity; }

void print_error(const std::string& message) { write_log(spdlog::level::err, "error", message); }

void show_status(const std::string& line) {
  winsize terminal{};
  if (current_verbosity == Verbosity::Quiet || ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
  const std::scoped_lock lock(status_mutex);
  erase_status();
  status = terminal.ws_col > 0 ? line.substr(0, terminal.ws_col - 1) : line;
  std::fputs(status.c_str(), stderr);
}

}  // namespace onnxrun::cli
