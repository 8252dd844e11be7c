// onnxrun test: runs folders in ONNX's test layout.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "arguments/flags.h"
#include "print/console.h"
#include "print/json.h"
#include "process/process.h"
#include "toolkit/check/test_case.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::cli {
namespace {

class Test final : public Command {
 public:
  Usage usage() override {
    return {{{"Arguments",
              {{"DIR...", "", "Searched for folders that hold model.* and test_data_set_*/", store(folders_)},
               json_flag(json_)}},
             tolerance_flags(tolerance_),
             engine_flags(options_)},
            "  onnxrun test cases/\n"
            "  onnxrun test data/node/test_conv* --atol 1e-7 --optimize off -v\n"};
  }

  int execute() override {
    for (const std::string& folder : folders_) {
      const Strings found = find_test_cases(folder);
      cases_.insert(cases_.end(), found.begin(), found.end());
    }
    if (cases_.empty()) {
      fail(Fault::Input, "no folder in {} holds model.* and test_data_set_*/", join(folders_, ", "));
    }
    while (results_.size() < cases_.size()) supervise_worker();

    print(json_ ? test_json(results_) : format("{} passed, {} failed\n", cases_.size() - failed_, failed_));
    return failed_ == 0 ? 0 : 1;
  }

 private:
  // The cases run in a child process, so that one that is killed, for its time or its memory, stops no other.
  void supervise_worker() {
    std::array<int, 2> channel{};
    const pid_t worker = pipe(channel.data()) == 0 ? fork() : -1;
    if (worker < 0) fail(Fault::Run, "cannot start a process: {}", std::strerror(errno));
    if (worker == 0) work(channel[1]);
    close(channel[1]);

    std::string problem;
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; (size = read(channel[0], buffer.data(), buffer.size())) > 0;) {
      for (const char letter : std::string_view(buffer.data(), size)) {
        letter == '\n' ? record(std::exchange(problem, {})) : problem.push_back(letter);
      }
    }
    close(channel[0]);
    int status = 0;
    waitpid(worker, &status, 0);
    if (results_.size() == cases_.size()) return;
    record(WIFSIGNALED(status) ? format("the run was ended by a signal: {}", strsignal(WTERMSIG(status)))
                               : format("the run was stopped with exit code {}", WEXITSTATUS(status)));
  }

  // Sends a line for each remaining case: empty, or why it failed.
  [[noreturn]] void work(int channel) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = results_.size(); i < cases_.size(); ++i) {
      std::string problem;
      try {
        check_test_case(cases_[i], options_, tolerance_, run_watched);
      } catch (...) {
        problem = one_line(current_error_message());
      }
      write_all(channel, problem + "\n", "a result");
    }
    exit_now(0);
  }

  void record(const std::string& problem) {
    const std::string& name = cases_[results_.size()];
    results_.push_back({name, {problem}});
    if (!problem.empty()) {
      ++failed_;
      if (!json_) print(format("FAIL {}: {}\n", printable(name), problem));
    } else if (!json_ && verbosity() == Verbosity::Verbose) {
      print(format("ok   {}\n", printable(name)));
    }
  }

  Strings folders_;
  Options options_;
  Tolerance tolerance_;
  bool json_ = false;

  Strings cases_;
  std::vector<Verdict> results_;
  size_t failed_ = 0;
};

}  // namespace

std::unique_ptr<Command> test_command() { return std::make_unique<Test>(); }

}  // namespace onnxrun::cli
