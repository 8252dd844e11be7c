// The one file that includes spdlog.
#include "print/console.h"

#include <spdlog/details/log_msg.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "core/log.h"
#include "print/words.h"
#include "toolkit/formats/output_file.h"
#include "toolkit/formats/text.h"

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

}  // namespace

void print(std::string_view text) {
  static const bool shares_screen = isatty(STDOUT_FILENO) != 0;
  const auto write = [&] { write_all(STDOUT_FILENO, text, "standard output"); };
  shares_screen ? above_status(write) : write();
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
