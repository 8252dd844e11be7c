#include "print/description.h"

#include <algorithm>

#include "core/system/storage.h"
#include "print/columns.h"
#include "print/steps.h"

namespace onnxrun::cli {
namespace {

std::string section(const std::string& title, const std::vector<Strings>& rows, std::string_view alignment) {
  return rows.empty() ? "" : format("\n{}\n{}", title, table(rows, alignment, "  "));
}

std::string ports_text(const std::string& title, const std::vector<Port>& ports) {
  // Old models list every weight as an input.
  constexpr int64_t kMostDefaults = 8;
  const int64_t defaults = std::ranges::count_if(ports, [](const Port& port) { return port.has_default; });
  std::vector<Strings> rows;
  for (const Port& port : ports) {
    if (!port.has_default || defaults <= kMostDefaults)
      rows.push_back({port.name, describe_type(port), port.has_default ? "has a default" : ""});
  }
  return section(title, rows, "lll") +
         (defaults > kMostDefaults ? format("  and {} that have defaults\n", defaults) : "");
}

}  // namespace

Counts count_operators(const GraphInfo& graph, Counts counts) {
  for (const GraphInfo::Node& node : graph.nodes) {
    ++counts[node.op];
    for (const GraphInfo& subgraph : node.subgraphs) counts = count_operators(subgraph, std::move(counts));
  }
  return counts;
}

std::vector<std::pair<std::string, std::string>> metadata_of(const ModelInfo& model) {
  std::vector<std::pair<std::string, std::string>> metadata;
  const std::string version = model.producer_version.empty() ? "" : " " + model.producer_version;
  if (!model.producer.empty()) metadata.emplace_back("producer", model.producer + version);
  if (!model.description.empty()) metadata.emplace_back("description", model.description);
  metadata.insert(metadata.end(), model.metadata.begin(), model.metadata.end());
  return metadata;
}

std::string model_text(const ModelFile& file, const Strings& unsupported) {
  const ModelInfo& model = file.info();
  Strings opsets;
  for (const auto& [domain, version] : model.opsets)
    opsets.push_back(format("{} {}", domain_name(domain), version));
  std::vector<Strings> facts = {{"IR version", std::to_string(model.ir_version)},
                                {"opsets", join(opsets, ", ")},
                                {"weights", format_bytes(model.weight_bytes)}};
  for (const auto& [key, value] : metadata_of(model))
    facts.push_back({key, format("{:.200}", one_line(value))});

  std::vector<Strings> operators;
  for (const auto& [op, count] : count_operators(file.graph()))
    operators.push_back({std::to_string(count), op});
  std::ranges::stable_sort(
      operators, [](const Strings& a, const Strings& b) { return natural_less(b.front(), a.front()); });
  std::vector<Strings> problems;
  for (const std::string& problem : unsupported) problems.push_back({problem});

  return printable(model.path) + "\n" + table(facts, "ll", "  ") + ports_text("Inputs", model.inputs) +
         ports_text("Outputs", model.outputs) + section("Operators", operators, "rl") +
         section("Unsupported", problems, "l");
}

std::string plan_text(const PlanReport& plan) {
  std::vector<Strings> steps = {{"step", "op", "kernel", "output", "nodes"}};
  const bool has_tasks = !plan.steps.empty() && plan.steps[0].tasks != 0;
  if (has_tasks) steps[0].insert(steps[0].begin() + 1, "tasks");
  double flops = 0;
  for (const StepReport& step : plan.steps) {
    steps.push_back({std::to_string(steps.size() - 1), step.op, step.kernel, describe_outputs(step),
                     describe_nodes(step)});
    if (has_tasks) steps.back().insert(steps.back().begin() + 1, std::to_string(step.tasks));
    flops += step.flops;
  }
  std::vector<Strings> totals = {{"arithmetic", format("{:.3f} GFLOP", flops / 1e9)},
                                 {"arena", format_bytes(plan.arena_bytes)},
                                 {"most alive at once", format_bytes(plan.live_peak_bytes)},
                                 {"memory in all", format_bytes(plan.memory_bytes)}};
  if (plan.deferred_nodes != 0)
    totals.push_back({"planned while running", counted(plan.deferred_nodes, "node")});
  return section("Plan", steps, has_tasks ? "rrllll" : "rllll") + section("Totals", totals, "ll");
}

}  // namespace onnxrun::cli
