// Picks the command, and turns its failures into exit codes.
#include <array>

#include "arguments/command.h"
#include "print/columns.h"
#include "print/console.h"
#include "process/process.h"
#include "toolkit/picture/image_decoder.h"
#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

struct Entry {
  const char* name;
  const char* purpose;
  std::unique_ptr<Command> (*make)();
  bool is_listed = true;
};

constexpr auto kCommands = std::to_array<Entry>({
    {"run", "Run a model once", run_command},
    {"batch", "Load a model once and run it on many inputs", batch_command},
    {"inspect", "Show what a model needs and how it will run", inspect_command},
    {"bench", "Measure latency and memory, and profile the steps", bench_command},
    {"verify", "Find the first step at which optimised and plain runs differ", verify_command},
    {"test", "Run folders in ONNX's test layout", test_command},
    {"operators", "Print the table of operators as Markdown", operators_command, false},
});

std::string overview() {
  std::vector<Strings> rows;
  for (const Entry& entry : kCommands) {
    if (entry.is_listed) rows.push_back({entry.name, entry.purpose});
  }
  return format(R"(Run ONNX models on the CPU.

Usage: onnxrun MODEL --input FILE [OPTIONS]   short for `onnxrun run`
       onnxrun COMMAND ... [OPTIONS]          see `onnxrun COMMAND --help`
       onnxrun --version

Commands:
{}
Exit codes: 0 success, 1 a comparison or some items failed, 2 wrong usage, 3 a bad model, 4 a bad input,
            5 the run failed

Examples:
  onnxrun model.onnx --input x.npy --output y.npy
  onnxrun batch model.onnx --input photos/ --csv > results.csv
  onnxrun inspect model.onnx
)",
                table(rows, "ll", "  "));
}

// Removes the command's name from `arguments`. Without one, the command is `run`.
const Entry& take_command(Strings& arguments) {
  auto word = arguments.begin();
  while (word + 1 != arguments.end() && contains({"-v", "--verbose", "-q", "--quiet"}, *word)) ++word;
  Strings names;
  for (const Entry& entry : kCommands) {
    names.emplace_back(entry.name);
    if (*word != entry.name) continue;
    arguments.erase(word);
    return entry;
  }
  if (!word->starts_with('-') && word->find_first_of("./") == std::string::npos && !exists(*word)) {
    fail(Fault::Usage, "\"{}\" is neither a command nor a file{}", *word, suggestion(*word, names));
  }
  return kCommands.front();
}

[[noreturn]] void dispatch(Strings arguments) {
  if (arguments.empty()) fail(Fault::Usage, "a model or a command is missing\n\n{}", overview());
  if (arguments.front() == "--version") {
    print(format("onnxrun {} ({})\n", version(), backend_description()));
    exit_now(0);
  }
  if (contains({"-h", "--help", "help"}, arguments.front())) {
    if (arguments.size() == 1) {
      print(overview());
      exit_now(0);
    }
    arguments = {arguments[1], "--help"};
  }
  const Entry& entry = take_command(arguments);
  const std::unique_ptr<Command> command = entry.make();
  exit_now(parse_arguments(entry.name, entry.purpose, command->usage(), arguments) ? command->execute() : 0);
}

}  // namespace
}  // namespace onnxrun::cli

int main(int argc, char** argv) {
  using namespace onnxrun::cli;
  try {
    start_logging();
    handle_signals();
    onnxrun::toolkit::register_image_decoder();
    dispatch({argv + 1, argv + argc});
  } catch (...) {
    exit_with_current_error();
  }
}
