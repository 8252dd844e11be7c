// onnxrun bench: latency, memory and a profile.
#include <random>

#include "commands/model_command.h"
#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "print/columns.h"
#include "print/console.h"
#include "print/json.h"
#include "print/profile.h"
#include "process/process.h"
#include "toolkit/feed/random_inputs.h"
#include "toolkit/system/output_file.h"

namespace onnxrun::cli {
namespace {

std::string text_of(const Timings& timings) {
  const auto row = [](const char* name, double ms) { return Strings{name, format("{:.3f}", ms), "ms"}; };
  return format("{} on {} ({})\n", counted(timings.runs_ms.size(), "run"), counted(timings.threads, "thread"),
                backend_description()) +
         table({row("load", timings.load_ms),
                row("first run", timings.first_run_ms),
                row("min", quantile(timings.runs_ms, 0)),
                row("median", median(timings.runs_ms)),
                row("mean", timings.mean_ms()),
                row("p90", quantile(timings.runs_ms, 0.9)),
                {"peak memory", format("{:.1f}", timings.peak_mib), "MiB"}},
               "lrl", "  ");
}

class Bench final : public ModelCommand {
 public:
  Usage usage() override {
    const auto set_range = [this](const std::string& text) {
      const auto [name, range] = parse_assignment(text, "NAME=LOW:HIGH");
      const Strings ends = split(range, ':');
      if (ends.size() != 2) fail(Fault::Usage, "\"{}\" is not NAME=LOW:HIGH", text);
      const int64_t low = parse_integer(ends[0], 0, INT32_MAX);
      varied_[name] = {low, parse_integer(ends[1], low, INT32_MAX) + 1};
    };
    return usage_with(
        {{"Measuring",
          {{"--runs", "N", "Timed runs, after an untimed one (default: 3 to 1000, in about 2 s)",
            store(runs_, 1, 100'000'000)},
           {"--vary", "NAME=LOW:HIGH", "Repeatable. Draw a new size of a free dimension for each run",
            set_range},
           {"--profile", "", "List time and GFLOPS by step and by kernel", turn_on(profile_)},
           {"--trace", "FILE", "Write a Chrome trace", store(trace_path_)}}}},
        "  onnxrun bench model.onnx --dim height=768 --dim width=1024 --runs 10\n"
        "  onnxrun bench model.onnx --vary sequence_length=8:128 --runs 100\n"
        "  onnxrun bench model.onnx --input x.npy --profile --trace trace.json\n");
  }

  int execute() override {
    const double begin = now();
    Timings timings{.threads = start().options().threads};
    timings.load_ms = 1e3 * (now() - begin);
    std::optional<OutputFile> trace;
    if (!trace_path_.empty()) {
      guard({{"", trace_path_}});
      trace.emplace(trace_path_);
    }
    read_first_inputs();
    timings.first_run_ms = time_run({});

    Profile profile;
    for (const double first = now(); wants_more(timings.runs_ms.size(), now() - first);) {
      if (!varied_.empty()) vary_inputs();
      timings.runs_ms.push_back(
          time_run(profile_ || trace ? RunOptions{.observer = profile.next_run()} : RunOptions()));
    }
    timings.peak_mib = static_cast<double>(peak_resident_bytes()) / (1 << 20);
    if (trace) {
      trace->write(trace_json(profile));
      trace->commit();
    }
    print(json_ ? bench_json(timings, profile_ ? &profile : nullptr)
                : (profile_ ? profile_text(profile) + "\n" : "") + text_of(timings));
    return 0;
  }

 private:
  bool wants_more(int64_t done, double seconds) const {
    return runs_ != 0 ? done < runs_ : done < 3 || (done < 1000 && seconds < 2);
  }

  bool varies(const NamedTensor& input) const {
    return std::ranges::any_of(varied_, [&](const auto& entry) {
      return has_dimension(input_named(model(), input.name), entry.first);
    });
  }

  void draw_sizes() {
    for (const auto& [name, range] : varied_)
      input_.feed.dimensions[name] = range.begin + random_() % range.size();
  }

  void read_first_inputs() {
    for (const auto& entry : varied_)
      with_context([] { return "--vary"; }, [&] { check_dimension_name(model(), entry.first); });
    input_.feed.random = true;
    random_.seed(input_.feed.seed);
    draw_sizes();
    inputs_ = read(input_bindings());
    for (const NamedTensor& input : std::span(inputs_.tensors).first(inputs_.given)) {
      if (varies(input))
        fail(Fault::Usage, "--vary: input \"{}\" is given, so its size cannot vary; leave it out",
             input.name);
    }
  }

  void vary_inputs() {
    draw_sizes();
    std::erase_if(inputs_.tensors, [&](const NamedTensor& input) { return varies(input); });
    make_up_inputs(model(), input_.feed, inputs_.tensors);
  }

  double time_run(const RunOptions& options) const {
    const double begin = now();
    run_watched(*session_, inputs_.tensors, options);
    return 1e3 * (now() - begin);
  }

  int64_t runs_ = 0;
  std::map<std::string, Range> varied_;
  bool profile_ = false;
  std::string trace_path_;

  Inputs inputs_;
  std::mt19937_64 random_;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace onnxrun::cli
