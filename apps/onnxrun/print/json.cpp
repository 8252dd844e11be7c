// The one file of the program that includes nlohmann/json.
#include "print/json.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "print/description.h"
#include "print/summary.h"

namespace onnxrun::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& value) {
  return printable(value.dump(-1, ' ', false, Json::error_handler_t::replace), true);
}

std::string line(const Json& value) { return text_of(value) + "\n"; }

template <class List, class Convert>
Json list_of(const List& list, const Convert& convert) {
  Json all = Json::array();
  for (const auto& element : list) all.push_back(convert(element));
  return all;
}

// From its shortest text, so that a float32 keeps its few digits and a whole number stays one.
Json number(const std::string& text) {
  const auto read = [&](auto& value) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size();
  };
  if (int64_t value = 0; read(value)) return value;
  if (uint64_t value = 0; read(value)) return value;
  if (double value = 0; read(value)) return value;
  return text == "true";
}

template <std::floating_point T>
Json number(T value) {
  return number(format("{}", value));
}

Json element(const Tensor& tensor, int64_t index) {
  const std::string text = element_text(tensor, index);
  return tensor.dtype() == DataType::String ? Json(text) : number(text);
}

// Flat; or an object for each map.
Json values_json(const Summary& summary) {
  const bool is_map = summary.keys.kind() != Kind::None;
  if (!is_map)
    return list_of(iota(summary.values.count()), [&](int64_t i) { return element(summary.values, i); });
  const int64_t width = summary.keys.count();
  return list_of(iota(summary.type.rank() == 1 ? 1 : summary.type.shape.front()), [&](int64_t row) {
    Json::object_t map;
    for (int64_t i = 0; i < width; ++i)
      map.emplace_back(element_text(summary.keys, i), element(summary.values, row * width + i));
    return Json(std::move(map));
  });
}

Json class_json(const RankedClass& ranked) {
  Json entry = {{"row", ranked.row}, {"index", ranked.index}, {"score", number(ranked.score)}};
  if (!ranked.label.empty()) entry["label"] = ranked.label;
  return entry;
}

Json summary_json(const Summary& summary) {
  const TensorType& type = summary.type;
  Json object = {{"name", summary.name},
                 {"dtype", type.kind == Kind::None ? Json() : Json(name_of(type.dtype))},
                 {"shape", type.kind == Kind::Tensor ? Json(type.shape) : Json()}};
  const Strings figures = figures_of(summary);
  for (size_t i = 0; i < kFigureNames.size(); ++i)
    object[kFigureNames[i]] = figures.empty() ? Json() : number(figures[i]);
  if (summary.values.kind() == Kind::Tensor) object["values"] = values_json(summary);
  if (type.kind == Kind::Sequence) object["elements"] = list_of(summary.elements, summary_json);
  if (!summary.top.empty()) object["top"] = list_of(summary.top, class_json);
  return object;
}

Json box_json(const Box& box) {
  return {{"class", box.index},
          {"label", box.label.empty() ? Json() : Json(box.label)},
          {"score", number(box.score)},
          {"box", list_of(box.corners, number<float>)}};
}

void add_findings(Json& report, const Findings& findings) {
  report["outputs"] = list_of(findings.summaries, summary_json);
  if (findings.boxes) report["boxes"] = list_of(*findings.boxes, box_json);
}

// A dimension is a number, a name, or null.
Json port_json(const Port& port) {
  const auto dimension_json = [](const Dimension& dimension) {
    return !dimension.is_free()     ? Json(dimension.size)
           : dimension.name.empty() ? Json()
                                    : Json(dimension.name);
  };
  Json entry = {{"name", port.name},
                {"dtype", port.dtype == DataType::Undefined ? Json() : Json(name_of(port.dtype))},
                {"shape", port.shape ? list_of(*port.shape, dimension_json) : Json()}};
  if (port.is_sequence) entry["sequence"] = true;
  if (port.is_optional) entry["optional"] = true;
  if (port.key_dtype != DataType::Undefined) entry["keys"] = name_of(port.key_dtype);
  return entry;
}

Json ports_json(std::vector<Port> ports, bool with_default) {
  std::erase_if(ports, [&](const Port& port) { return port.has_default != with_default; });
  return list_of(ports, port_json);
}

Json step_json(const StepReport& step) {
  const auto output_json = [](const StepReport::Output& output) {
    return Json{{"dtype", name_of(output.array.dtype)}, {"shape", output.array.shape}};
  };
  Json object{{"op", step.op},
              {"kernel", step.kernel},
              {"nodes", step.nodes},
              {"outputs", list_of(step.outputs, output_json)},
              {"flops", number(step.flops)}};
  if (step.tasks != 0) object["tasks"] = step.tasks;
  return object;
}

Json with_cost(Json object, const Cost& cost) {
  object["ms"] = 1e3 * cost.seconds;
  object["gflops"] = cost.gigaflops();
  return object;
}

Json divergence_json(const std::optional<Divergence>& divergence) {
  if (!divergence) return {};
  Json object = step_json(divergence->step);
  object["step"] = divergence->index;
  object["cause"] = divergence->cause == Divergence::Cause::Nan ? "nan" : "difference";
  object["value"] = divergence->value;
  if (!divergence->problem.empty()) object["error"] = divergence->problem;
  return object;
}

Json with_error(Json object, const Comparison& comparison) {
  if (!comparison.matches()) object["error"] = comparison.problem;
  return object;
}

}  // namespace

std::string run_json(const Findings& findings, double run_ms, const std::vector<Verdict>& verdicts) {
  const auto verdict_json = [](const Verdict& verdict) {
    const Comparison& comparison = verdict.comparison;
    return with_error({{"name", verdict.name},
                       {"ok", comparison.matches()},
                       {"differing", comparison.differing},
                       {"max_error", number(comparison.max_error)}},
                      comparison);
  };
  Json report;
  add_findings(report, findings);
  report["run_ms"] = run_ms;
  if (!verdicts.empty()) report["comparisons"] = list_of(verdicts, verdict_json);
  return line(report);
}

std::string row_json(const Item& item, const Findings& findings) {
  Json row;
  if (!item.id.empty()) row["id"] = Json::parse(item.id);
  row["item"] = item.name;
  if (item.part) row["index"] = item.part->index;
  if (item.part && item.part->time) row["time"] = *item.part->time;
  if (item.part && item.part->is_last) row["last"] = true;
  row["ok"] = item.problem.empty();
  if (item.is_done) row["skipped"] = true;
  if (item.problem.empty()) {
    add_findings(row, findings);
  } else {
    row["error"] = item.problem;
  }
  return line(row);
}

std::string inspect_json(const ModelFile& file, const Strings& unsupported,
                         const std::optional<PlanReport>& plan) {
  const ModelInfo& model = file.info();
  Json report = {{"inputs", ports_json(model.inputs, false)},
                 {"inputs_with_defaults", ports_json(model.inputs, true)},
                 {"outputs", ports_json(model.outputs, false)},
                 {"ir_version", model.ir_version},
                 {"opsets", Json::object()},
                 {"metadata", Json::object()},
                 {"operators", count_operators(file.graph())},
                 {"weight_bytes", model.weight_bytes},
                 {"unsupported", unsupported}};
  for (const auto& [domain, version] : model.opsets) report["opsets"][domain_name(domain)] = version;
  for (const auto& [key, value] : metadata_of(model)) report["metadata"][key] = value;
  if (!plan) return line(report);
  report["steps"] = list_of(plan->steps, step_json);
  report["arena_bytes"] = plan->arena_bytes;
  report["live_peak_bytes"] = plan->live_peak_bytes;
  report["memory_bytes"] = plan->memory_bytes;
  report["deferred_nodes"] = plan->deferred_nodes;
  return line(report);
}

std::string bench_json(const Timings& timings, const Profile* profile) {
  Json report = {{"load_ms", timings.load_ms},
                 {"first_run_ms", timings.first_run_ms},
                 {"min_ms", quantile(timings.runs_ms, 0)},
                 {"median_ms", median(timings.runs_ms)},
                 {"mean_ms", timings.mean_ms()},
                 {"p90_ms", quantile(timings.runs_ms, 0.9)},
                 {"peak_rss_mib", timings.peak_mib},
                 {"runs", timings.runs_ms.size()},
                 {"threads", timings.threads}};
  if (profile == nullptr) return line(report);
  report["steps"] = list_of(profile->steps(), [](const Profile::Step& step) {
    return with_cost(step_json(step.first), step.usual());
  });
  report["kernels"] = list_of(profile->kernels(), [](const Profile::Kernel& total) {
    return with_cost({{"op", total.op}, {"kernel", total.kernel}, {"steps", total.steps}}, total.cost);
  });
  return line(report);
}

// There may be millions of events, so each becomes text at once.
std::string trace_json(const Profile& profile) {
  Strings events;
  for (const Profile::Step& step : profile.steps()) {
    Json event = {
        {"name", step.first.op},        {"cat", step.first.kernel}, {"ph", "X"}, {"pid", 1}, {"tid", 1},
        {"args", step_json(step.first)}};
    for (size_t run = 0; run < step.starts.size(); ++run) {
      event["ts"] = 1e6 * (step.starts[run] - profile.steps().front().starts.front());
      event["dur"] = 1e6 * step.durations[run];
      events.push_back(text_of(event));
    }
  }
  return format("{{\"traceEvents\":[{}],\"displayTimeUnit\":\"ms\"}}\n", join(events, ","));
}

std::string verify_json(const Verification& result) {
  return line({{"ok", !result.first},
               {"steps", result.steps},
               {"compared", result.compared},
               {"largest_error", number(result.largest_error)},
               {"excused", result.near_ties},
               {"moved_outputs", result.moved_outputs},
               {"first", divergence_json(result.first)},
               {"first_nan", divergence_json(result.first_nan)}});
}

std::string test_json(const std::vector<Verdict>& cases) {
  const auto passed = std::ranges::count_if(cases, &Comparison::matches, &Verdict::comparison);
  const auto case_json = [](const Verdict& one) {
    return with_error({{"case", one.name}, {"ok", one.comparison.matches()}}, one.comparison);
  };
  return line(
      {{"passed", passed}, {"failed", std::ssize(cases) - passed}, {"cases", list_of(cases, case_json)}});
}

}  // namespace onnxrun::cli
