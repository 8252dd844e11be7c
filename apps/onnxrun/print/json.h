// Every line of JSON that the program prints. NaN and infinity become null, and text is always valid UTF-8.
#pragma once

#include <numeric>

#include "batch/items.h"
#include "toolkit/check/divergence.h"
#include "toolkit/measure/profile.h"
#include "toolkit/measure/summary.h"

namespace onnxrun::cli {

struct Verdict {
  std::string name;  // of an output or a test case
  Comparison comparison;
};

struct Timings {
  double load_ms = 0;
  double first_run_ms = 0;
  std::vector<double> runs_ms;
  double peak_mib = 0;
  int threads = 0;

  double mean_ms() const { return std::reduce(runs_ms.begin(), runs_ms.end()) / runs_ms.size(); }
};

std::string run_json(const Findings& findings, double run_ms, const std::vector<Verdict>& verdicts);
std::string row_json(const Item& item, const Findings& findings);

std::string inspect_json(const ModelFile& file, const Strings& unsupported,
                         const std::optional<PlanReport>& plan);
std::string bench_json(const Timings& timings, const Profile* profile);
std::string trace_json(const Profile& profile);  // in Chrome's trace event format
std::string verify_json(const Verification& result);
std::string test_json(const std::vector<Verdict>& cases);

}  // namespace onnxrun::cli
