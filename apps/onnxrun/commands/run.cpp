// onnxrun run: runs a model once.
#include <unistd.h>

#include <algorithm>

#include "arguments/bindings.h"
#include "batch/rows.h"
#include "commands/item_command.h"
#include "core/log.h"
#include "core/system/deadline.h"
#include "core/text_store.h"
#include "print/console.h"
#include "print/json.h"
#include "print/summary.h"
#include "process/process.h"
#include "toolkit/check/expectations.h"
#include "toolkit/feed/files.h"
#include "toolkit/save/gathering.h"
#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

class Run final : public ItemCommand {
 public:
  Usage usage() override {
    const FlagGroup outputs{
        "Outputs",
        {{"-o,--output", "[NAME=]PATH",
          "Repeatable. .npy, .pb, .csv, .png, .jpg, .mp4; .npz or DIR/ for all; - for stdout",
          store(outputs_)}}};
    FlagGroup comparing = tolerance_flags(tolerance_);
    comparing.flags.insert(
        comparing.flags.begin(),
        {"--expect", "[NAME=]FILE", "Repeatable. Exit with 1 unless the output matches", store(expected_)});
    return usage_for_items(
        {outputs, comparing},
        "  onnxrun model.onnx --input x.npy --output y.npy\n"
        "  onnxrun model.onnx -i ids=ids.npy -i temperature=0.7 --expect logits.npy\n"
        "  onnxrun ssdcnet.onnx --input crowd.jpg --output density=heat.png --overlay\n"
        "  onnxrun yolo.onnx -i street.jpg --letterbox 640 --boxes --overlay -o found.jpg\n"
        "  onnxrun resnet.onnx -i cat.jpg --resize 256 --crop 224 --mean 0.485,0.456,0.406 \\\n"
        "      --std 0.229,0.224,0.225 --top 5 --labels imagenet.txt\n");
  }

  int execute() override {
    prepare();
    const Bindings destinations = bind_values(outputs_, *file_);
    const Item item{.inputs = input_bindings(), .targets = resolve_targets(destinations, model())};
    const Bindings expected = bind_values(expected_, *file_);
    to_stdout_ = std::ranges::any_of(
        item.targets, [](const Binding& target) { return contains({"-", "/dev/stdout"}, target.path); });
    check(item);
    guard(item.targets, expected);
    const NamedTensors expectations = read_expectations(expected, *file_);
    const std::optional<size_t> cut = binding_to_cut(item.inputs, input_.feed);
    if (cut && !expectations.empty()) fail(Fault::Usage, "--expect goes with neither a video nor --chunk");
    prepare_folders(destinations);
    return cut ? run_parts(item, item.inputs[*cut].path) : run_whole(item, expectations);
  }

 private:
  int run_whole(const Item& item, const NamedTensors& expectations) {
    Bindings wanted = item.targets;
    for (const NamedTensor& expectation : expectations) wanted.push_back({expectation.name});
    Results results = compute(item, wanted, std::bind_front(&Run::run_timed, this));
    log(Severity::Debug, format("planned and ran in {:.1f} ms", run_ms_));
    const Findings findings = to_stdout_ && !result_.findings.boxes ? Findings() : examine(results);
    for (OutputFile& file : write_outputs(item.targets, results, model(), result_.pictures, input_.feed))
      file.commit();

    std::vector<Verdict> verdicts;
    for (const auto& [name, tensor] : expectations)
      verdicts.push_back(
          {name, compare_with_expected(result_named(results.values, name), tensor, tolerance_)});
    const bool all_match = std::ranges::all_of(verdicts, &Comparison::matches, &Verdict::comparison);
    if (json_) {
      print(run_json(findings, run_ms_, verdicts));
    } else if (!to_stdout_) {
      print(to_text(findings) + text_of(verdicts));
    } else if (!all_match) {
      print_error(std::string(trimmed(text_of(verdicts))));
    }
    return all_match ? 0 : 1;
  }

  // Each part has a row, and each target gets the results of them all.
  int run_parts(Item item, const std::string& source) {
    item.name = source;
    Gathering gathering(item.targets, source, options_.memory_limit);
    const std::unique_ptr<RowPrinter> rows = json_ ? json_rows() : text_rows(result_.findings.all_values);
    Parts parts(model(), item.inputs, input_.feed);
    do {
      const TextScope texts;
      item.part = parts.next();
      Results results = compute(item, item.targets, std::bind_front(&Run::run_timed, this));
      const Findings findings = examine(results);
      gathering.add(contribution_to(item.targets, results, item.part->time.value_or(0), model(),
                                    result_.pictures, input_.feed));
      if (!to_stdout_) rows->print_row(item, findings);
    } while (!item.part->is_last);
    for (OutputFile& file : gathering.finish(model())) file.commit();
    return 0;
  }

  NamedTensors run_timed(const NamedTensors& inputs, const RunOptions& options) {
    const double begin = now();
    NamedTensors values = run_watched(*session_, inputs, options);
    run_ms_ = 1e3 * (now() - begin);
    return values;
  }

  void check(const Item& item) const {
    if (to_stdout_ && json_) fail(Fault::Usage, "--json and --output - both want standard output");
    if (to_stdout_ && isatty(STDOUT_FILENO) != 0)
      fail(Fault::Usage, "--output - writes npy; send it to a file or a pipe");
    if (result_.pictures.overlay && std::ranges::none_of(item.targets, names_picture, &Binding::path))
      fail(Fault::Usage, "--overlay needs an --output that ends in .png, .jpg or .mp4");
    for (const auto& [name, path] : item.inputs) {
      if (is_folder(path) || (is_pattern(path) && path.find('*') != std::string::npos))
        fail(Fault::Input, "{}: is a {}; `onnxrun batch` runs many files", path,
             is_folder(path) ? "folder" : "pattern");
    }
  }

  // Before the run, which may be long.
  static void prepare_folders(const Bindings& destinations) {
    for (const auto& [name, path] : destinations) {
      const std::string folder = folder_of(path);
      if (path.ends_with('/')) make_folder(path);
      if (path != "-" && !exists(path) && access((folder + ".").c_str(), W_OK) != 0) {
        fail(Fault::Run, "cannot write {}: {}", path, std::strerror(errno));
      }
    }
  }

  static std::string text_of(const std::vector<Verdict>& verdicts) {
    std::string text;
    for (const auto& [name, comparison] : verdicts) {
      text +=
          printable(comparison.matches() ? format("{} matches, to within {:.3g}", name, comparison.max_error)
                                         : format("{} does not match: {}", name, comparison.problem)) +
          "\n";
    }
    return text;
  }

  Strings outputs_;
  Strings expected_;
  Tolerance tolerance_;
  bool to_stdout_ = false;
  double run_ms_ = 0;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace onnxrun::cli
