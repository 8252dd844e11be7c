#include "print/profile.h"

#include "print/columns.h"
#include "print/steps.h"

namespace onnxrun::cli {
namespace {

Strings cost_cells(const Cost& cost, double whole) {
  return {format("{:.3f}", 1e3 * cost.seconds), format("{:.1f}", 100 * cost.seconds / whole),
          cost.flops > 0 ? format("{:.1f}", cost.gigaflops()) : ""};
}

}  // namespace

std::string profile_text(const Profile& profile) {
  std::vector<Profile::Kernel> kernels = profile.kernels();
  Profile::Kernel all{"all"};
  for (const auto& [op, kernel, steps, cost] : kernels)
    all = {all.op, "", all.steps + steps, {all.cost.seconds + cost.seconds, all.cost.flops + cost.flops}};
  kernels.push_back(all);

  std::vector<Strings> by_step = {{"ms", "%", "GFLOPS", "step", "op", "kernel", "output", "nodes"}};
  for (const Profile::Step& step : profile.steps()) {
    Strings& row = by_step.emplace_back(cost_cells(step.usual(), all.cost.seconds));
    row.insert(row.end(), {std::to_string(by_step.size() - 2), step.first.op, step.first.kernel,
                           describe_outputs(step.first), describe_nodes(step.first)});
  }
  std::vector<Strings> by_kernel = {{"ms", "%", "GFLOPS", "steps", "op", "kernel"}};
  for (const auto& [op, kernel, steps, cost] : kernels) {
    Strings& row = by_kernel.emplace_back(cost_cells(cost, all.cost.seconds));
    row.insert(row.end(), {std::to_string(steps), op, kernel});
  }
  return table(by_step, "rrrrllll") + "\n" + table(by_kernel, "rrrrll");
}

}  // namespace onnxrun::cli
