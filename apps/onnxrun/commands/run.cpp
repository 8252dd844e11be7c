// onnxrun run: runs a model once.
#include <unistd.h>

#include <algorithm>

#include "arguments/expectations.h"
#include "arguments/outputs.h"
#include "commands/model_command.h"
#include "core/log.h"
#include "core/system/deadline.h"
#include "print/console.h"
#include "print/summary.h"
#include "process/paths.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

class Run final : public ModelCommand {
 public:
  Usage usage() override {
    FlagGroup outputs{"Outputs", summariser_.flags()};
    outputs.flags.insert(
        outputs.flags.begin(),
        {{"-o,--output", "[NAME=]PATH",
          "Repeatable. .npy, .pb, .csv, .png; .npz or DIR/ for all; - for stdout", store(outputs_)},
         {"--overlay", "", "Lay heat maps over the input picture", turn_on(overlay_)}});
    FlagGroup comparing = tolerance_flags(tolerance_);
    comparing.flags.insert(
        comparing.flags.begin(),
        {"--expect", "[NAME=]FILE", "Repeatable. Exit with 1 unless the output matches", store(expected_)});
    return usage_with({outputs, comparing},
                      "  onnxrun model.onnx --input x.npy --output y.npy\n"
                      "  onnxrun model.onnx -i ids=ids.npy -i temperature=0.7 --expect logits.npy\n"
                      "  onnxrun ssdcnet.onnx --input crowd.jpg --output density=heat.png --overlay\n"
                      "  onnxrun resnet.onnx -i cat.jpg --resize 256 --crop 224 --mean 0.485,0.456,0.406 \\\n"
                      "      --std 0.229,0.224,0.225 --top 5 --labels imagenet.txt\n");
  }

  int execute() override {
    const Model& model = start().model();
    const Bindings destinations = bind_values(outputs_, model);
    const Bindings targets = resolve_targets(destinations, model);
    const bool to_stdout = std::ranges::count(targets, "-", &Binding::path) +
                               std::ranges::count(targets, "/dev/stdout", &Binding::path) !=
                           0;
    check_targets(targets, to_stdout);
    summariser_.read_labels();
    const NamedTensors expectations = read_expectations(expected_, model);
    Inputs inputs = given_inputs();
    const MappedFile* overlay = overlay_ ? overlay_picture(inputs) : nullptr;
    prepare_folders(destinations);

    Bindings wanted = targets;
    for (const NamedTensor& expectation : expectations) wanted.push_back({expectation.name});
    const double begin = now();
    const NamedTensors results = run(*runner_, inputs.tensors, {values_to_request(wanted, model)});
    const double run_ms = 1e3 * (now() - begin);
    log(Severity::Debug, format("planned and ran in {:.1f} ms", run_ms));
    inputs.tensors.clear();

    const Summaries summaries = to_stdout ? Summaries() : summariser_(results);
    for (OutputFile& file : write_outputs(targets, results, model, input_options_, overlay)) file.commit();
    const Verdicts verdicts = judge(results, expectations);
    if (json_) {
      Json report = Json::object({{"outputs", to_json(summaries)}, {"run_ms", run_ms}});
      print((expectations.empty() ? report : report.add("comparisons", verdicts.json)).line());
    } else if (!to_stdout) {
      print(to_text(summaries) + verdicts.text);
    } else if (!verdicts.all_match) {
      print_error(std::string(trimmed(verdicts.text)));
    }
    return verdicts.all_match ? 0 : 1;
  }

 private:
  struct Verdicts {
    bool all_match = true;
    std::string text;
    std::vector<Json> json;
  };

  void check_targets(const Bindings& targets, bool to_stdout) const {
    if (to_stdout && json_) fail(Fault::Usage, "--json and --output - both want standard output");
    if (to_stdout && isatty(STDOUT_FILENO) != 0)
      fail(Fault::Usage, "--output - writes npy; send it to a file or a pipe");
    const auto is_png = [](const Binding& target) { return extension_of(target.path) == ".png"; };
    if (overlay_ && std::ranges::none_of(targets, is_png))
      fail(Fault::Usage, "--overlay needs an --output that ends in .png");

    Bindings sources = bind_inputs(input_options_.arguments, runner_->model());
    for (const Binding& expected : bind_values(expected_, runner_->model())) sources.push_back(expected);
    sources.push_back({"", model_path_});
    for (const Binding& target : targets) {
      const std::optional<FileId> id = file_id(target.path);
      for (const Binding& source : sources) {
        if (id && id == file_id(source.path))
          fail(Fault::Usage, "the output {} would overwrite the input {}", target.path, source.path);
      }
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

  Verdicts judge(const NamedTensors& results, const NamedTensors& expectations) const {
    Verdicts verdicts;
    for (const auto& [name, expected] : expectations) {
      const Comparison comparison = compare_with_expected(result_named(results, name), expected, tolerance_);
      verdicts.all_match &= comparison.matches();
      const std::string verdict = comparison.matches()
                                      ? format("matches, to within {:.3g}", comparison.max_error)
                                      : "does not match: " + comparison.problem;
      verdicts.text += printable(format("{} {}", name, verdict)) + "\n";
      Json& entry = verdicts.json.emplace_back(Json::object({{"name", name},
                                                             {"ok", comparison.matches()},
                                                             {"differing", comparison.differing},
                                                             {"max_error", comparison.max_error}}));
      if (!comparison.matches()) entry.add("error", comparison.problem);
    }
    return verdicts;
  }

  Strings outputs_;
  bool overlay_ = false;
  Summariser summariser_;
  Strings expected_;
  Tolerance tolerance_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace onnxrun::cli
