// Standard output for results, and standard error for the log and the progress bar.
#pragma once

#include <string>
#include <string_view>

namespace onnxrun::cli {

// Writes at once, so that a script sees each line as it is made. Fails if it cannot.
void print(std::string_view text);

// For when standard output adds to a file, whose last line a killed process may have left unfinished.
void start_on_a_new_line();

enum class Verbosity { Quiet, Normal, Verbose };

// Takes over core/log.h.
void start_logging();
void set_verbosity(Verbosity verbosity);
Verbosity verbosity();

void print_error(const std::string& message);

// Keeps `line` below all other output, if standard error is a terminal. An empty one removes it.
void show_status(const std::string& line);

}  // namespace onnxrun::cli
