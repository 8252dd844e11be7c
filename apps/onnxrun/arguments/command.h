// What a command is, and how it describes its arguments.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace onnxrun::cli {

// Takes the value of a flag each time that it is given. Its failures are reported with the flag's name.
using Setter = std::function<void(const std::string&)>;

struct Flag {
  std::string names;  // "-i,--input". An operand is "MODEL" if required, "DIR..." for one or more,
                      // "[FILE...]" for any.
  std::string value;  // what help calls the value; empty for a switch
  std::string help;
  Setter set;
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct Usage {
  std::vector<FlagGroup> groups;
  std::string examples;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual Usage usage() = 0;  // its setters write to this object
  virtual int execute() = 0;  // gives the exit code
};

// Calls the setters. Returns false if it has printed help instead.
bool parse_arguments(const std::string& name, const std::string& purpose, const Usage& usage,
                     std::vector<std::string> arguments);

std::unique_ptr<Command> run_command();
std::unique_ptr<Command> batch_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> test_command();
std::unique_ptr<Command> operators_command();

}  // namespace onnxrun::cli
