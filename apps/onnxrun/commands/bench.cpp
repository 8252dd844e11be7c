// onnxrun bench: latency, memory and a profile.
#include "commands/model_command.h"
#include "core/system/deadline.h"
#include "core/system/machine.h"
#include "print/console.h"
#include "print/profile.h"

namespace onnxrun::cli {
namespace {

double median(std::vector<double> values) {
  const double lower = quantile(values, 0.5);
  for (double& value : values) value = -value;
  return (lower - quantile(values, 0.5)) / 2;
}

class Bench final : public ModelCommand {
 public:
  Usage usage() override {
    return usage_with(
        {{"Measuring",
          {{"--runs", "N", "Timed runs, after an untimed one (default: 3 to 1000, in about 2 s)",
            store(runs_, 1, 100'000'000)},
           {"--profile", "", "List time and GFLOPS by step and by kernel", turn_on(profile_)},
           {"--trace", "FILE", "Write a Chrome trace", store(trace_path_)}}}},
        "  onnxrun bench model.onnx --dim height=768 --dim width=1024 --runs 10\n"
        "  onnxrun bench model.onnx --input x.npy --profile --trace trace.json\n");
  }

  int execute() override {
    std::optional<OutputFile> trace;
    if (!trace_path_.empty()) trace.emplace(trace_path_);
    const double begin = now();
    const int threads = start().options().threads;
    const double load_ms = 1e3 * (now() - begin);
    input_options_.random = true;
    const Inputs inputs = given_inputs();
    const double first_run_ms = time_run(inputs, {});

    Profile profile;
    std::vector<double> times;
    for (const double first = now(); wants_more(times.size(), now() - first);) {
      times.push_back(
          time_run(inputs, profile_ || trace ? Request{.observer = profile.next_run()} : Request()));
    }
    const double peak_mib = static_cast<double>(peak_resident_bytes()) / (1 << 20);
    if (trace) {
      trace->write(profile.trace().line());
      trace->commit();
    }

    if (json_) {
      Json report = Json::object({{"load_ms", load_ms},
                                  {"first_run_ms", first_run_ms},
                                  {"min_ms", quantile(times, 0)},
                                  {"median_ms", median(times)},
                                  {"p90_ms", quantile(times, 0.9)},
                                  {"peak_rss_mib", peak_mib},
                                  {"runs", times.size()},
                                  {"threads", threads}});
      if (profile_) profile.add_to(report);
      print(report.line());
      return 0;
    }
    const auto row = [](const char* name, double ms) { return Strings{name, format("{:.3f}", ms), "ms"}; };
    print((profile_ ? profile.text() + "\n" : "") +
          format("{} on {} ({})\n", counted(times.size(), "run"), counted(threads, "thread"),
                 backend_description()) +
          table({row("load", load_ms),
                 row("first run", first_run_ms),
                 row("min", quantile(times, 0)),
                 row("median", median(times)),
                 row("p90", quantile(times, 0.9)),
                 {"peak memory", format("{:.1f}", peak_mib), "MiB"}},
                "lrl", "  "));
    return 0;
  }

 private:
  bool wants_more(int64_t done, double seconds) const {
    return runs_ != 0 ? done < runs_ : done < 3 || (done < 1000 && seconds < 2);
  }

  double time_run(const Inputs& inputs, const Request& request) const {
    const double begin = now();
    run(*runner_, inputs.tensors, request);
    return 1e3 * (now() - begin);
  }

  int64_t runs_ = 0;
  bool profile_ = false;
  std::string trace_path_;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace onnxrun::cli
