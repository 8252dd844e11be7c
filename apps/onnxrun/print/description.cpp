#include "print/description.h"

#include <algorithm>
#include <map>

#include "print/steps.h"
#include "print/words.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

using Counts = std::map<std::string, int64_t>;

Counts count_operators(const Graph& graph, Counts counts = {}) {
  for (const Node& node : graph.nodes) {
    ++counts[node.op];
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<GraphPtr>(&attribute.value))
        counts = count_operators(**subgraph, std::move(counts));
    }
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

std::string domain_name(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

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

// A dimension is a number, a name, or null.
Json ports_json(const std::vector<Port>& ports, bool with_initializer) {
  std::vector<Json> list;
  for (const Port& port : ports) {
    if (port.has_default != with_initializer) continue;
    std::vector<Json> shape;
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(!dimension.is_free()     ? Json(dimension.size)
                      : dimension.name.empty() ? Json()
                                               : Json(dimension.name));
    }
    Json& entry = list.emplace_back(
        Json::object({{"name", port.name},
                      {"dtype", port.dtype == DataType::Undefined ? Json() : Json(name_of(port.dtype))},
                      {"shape", port.shape ? Json(shape) : Json()}}));
    if (port.is_sequence) entry.add("sequence", true);
    if (port.is_optional) entry.add("optional", true);
  }
  return list;
}

}  // namespace

std::string model_text(const Model& model, const Strings& unsupported) {
  Strings opsets;
  for (const auto& [domain, version] : model.opsets)
    opsets.push_back(format("{} {}", domain_name(domain), version));
  std::vector<Strings> facts = {{"IR version", std::to_string(model.ir_version)},
                                {"opsets", join(opsets, ", ")},
                                {"weights", format_bytes(model.weight_bytes)}};
  for (const auto& [key, value] : metadata_of(model))
    facts.push_back({key, format("{:.200}", one_line(value))});

  std::vector<Strings> operators;
  for (const auto& [op, count] : count_operators(model.graph))
    operators.push_back({std::to_string(count), op});
  std::ranges::stable_sort(
      operators, [](const Strings& a, const Strings& b) { return natural_less(b.front(), a.front()); });
  std::vector<Strings> problems;
  for (const std::string& problem : unsupported) problems.push_back({problem});

  return printable(model.path) + "\n" + table(facts, "ll", "  ") + ports_text("Inputs", model.inputs) +
         ports_text("Outputs", model.outputs) + section("Operators", operators, "rl") +
         section("Unsupported", problems, "l");
}

Json model_json(const Model& model, const Strings& unsupported) {
  Json opsets = Json::object();
  for (const auto& [domain, version] : model.opsets) opsets.add(domain_name(domain), version);
  Json metadata = Json::object();
  for (const auto& [key, value] : metadata_of(model)) metadata.add(key, value);
  Json operators = Json::object();
  for (const auto& [op, count] : count_operators(model.graph)) operators.add(op, count);
  return Json::object({{"inputs", ports_json(model.inputs, false)},
                       {"inputs_with_defaults", ports_json(model.inputs, true)},
                       {"outputs", ports_json(model.outputs, false)},
                       {"ir_version", model.ir_version},
                       {"opsets", opsets},
                       {"metadata", metadata},
                       {"operators", operators},
                       {"weight_bytes", model.weight_bytes},
                       {"unsupported", unsupported}});
}

std::string plan_text(const PlanInfo& plan) {
  std::vector<Strings> steps = {{"step", "op", "kernel", "output", "nodes"}};
  double flops = 0;
  for (const StepInfo& step : plan.steps) {
    steps.push_back({std::to_string(steps.size() - 1), step.op, step.kernel, describe_outputs(step),
                     describe_nodes(step)});
    flops += step.flops;
  }
  std::vector<Strings> totals = {{"arithmetic", format("{:.3f} GFLOP", flops / 1e9)},
                                 {"arena", format_bytes(plan.arena_bytes)},
                                 {"most alive at once", format_bytes(plan.live_peak_bytes)},
                                 {"memory in all", format_bytes(plan.memory_bytes)}};
  if (plan.deferred_nodes != 0)
    totals.push_back({"planned while running", counted(plan.deferred_nodes, "node")});
  return section("Plan", steps, "rllll") + section("Totals", totals, "ll");
}

void add_plan(Json& report, const PlanInfo& plan) {
  std::vector<Json> steps;
  for (const StepInfo& step : plan.steps) steps.push_back(step_json(step));
  report.add("steps", steps)
      .add("arena_bytes", plan.arena_bytes)
      .add("live_peak_bytes", plan.live_peak_bytes);
  report.add("memory_bytes", plan.memory_bytes).add("deferred_nodes", plan.deferred_nodes);
}

}  // namespace onnxrun::cli
