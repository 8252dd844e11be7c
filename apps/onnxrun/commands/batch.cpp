// onnxrun batch: loads a model once and runs it on many inputs.
#include <algorithm>

#include "arguments/outputs.h"
#include "arguments/random_inputs.h"
#include "batch/pipeline.h"
#include "batch/progress.h"
#include "batch/rows.h"
#include "commands/model_command.h"
#include "core/limits.h"
#include "core/log.h"
#include "process/paths.h"
#include "process/process.h"

namespace onnxrun::cli {
namespace {

// An item that works in less memory than this is worth having several of at once.
constexpr size_t kSmallItem = 96 << 20;

// A run that overstays its --timeout fails its item when its kernel ends. Only after this does the batch end
// too.
constexpr double kTimeoutGrace = 10;

class Batch final : public ModelCommand {
 public:
  Usage usage() override {
    const auto set_shard = [this](const std::string& text) {
      const Strings parts = split(text, '/');
      if (parts.size() != 2) fail(Fault::Usage, "\"{}\" is not K/N", text);
      queue_options_.shards = parse_integer(parts[1], 1, INT32_MAX);
      queue_options_.shard = parse_integer(parts[0], 1, queue_options_.shards);
    };
    const auto set_format = [this](const std::string& text) {
      parse_choice(text, {"npz", "npy", "png"});
      queue_options_.format = text;
    };
    const FlagGroup items{
        "Items",
        {{"[FILE...]", "", "More values of --input, as a shell expands a pattern",
          store(input_options_.arguments)},
         {"--list", "FILE", "Paths or JSON requests, one to a line; - for stdin", store(queue_options_.list)},
         {"-0,--null", "", "The list's paths end in NUL", turn_on(queue_options_.nul_separated)},
         {"--resume", "", "Skip items whose results exist", turn_on(queue_options_.resume)},
         {"--shard", "K/N", "Do the Kth of N parts, K from 1", set_shard},
         {"--jobs", "N", "Items in flight (default: whatever is fastest)", store(jobs_, 1, limits::kThreads)},
         {"--fail-fast", "", "Stop at the first failure", turn_on(fail_fast_)}}};
    FlagGroup results{
        "Results",
        {{"-o,--output", "[NAME=]DIR", "Write DIR/STEM.npz for each item", store(queue_options_.outputs)},
         {"--format", "npz|npy|png", "What is written (default npz)", set_format},
         {"--overlay", "", "Lay heat maps over the input pictures", turn_on(overlay_)},
         {"--csv", "", "Print the rows as CSV", turn_on(csv_)}}};
    std::ranges::copy(summariser_.flags(), std::back_inserter(results.flags));
    Usage usage = usage_with(
        {items, results},
        "  onnxrun batch model.onnx --input photos/ --output results/ --resume\n"
        "  onnxrun batch model.onnx -i image='frames/*.png' -i mask=masks/ -o filled/ --format png\n"
        "  find . -name '*.jpg' -print0 | onnxrun batch model.onnx --list - -0 --csv > table.csv\n");
    Flag& input = usage.groups[1].flags.front();
    input.value = "[NAME=]PATH";
    input.help = "Repeatable. A folder or pattern gives the items; a file is shared by all";
    return usage;
  }

  int execute() override {
    check_flags();
    allow_many_open_files();
    const Model& model = model_.emplace(load_model(model_path_, options_));
    check_dimension_names(model, input_options_);
    runner_.emplace(model, options_);
    options_ = runner_->options();
    summariser_.read_labels();
    ItemQueue queue(queue_options_, bind_inputs(input_options_.arguments, model), model);
    RunGate gate(share_cores(queue), options_.memory_limit);
    log(Severity::Debug, format("{} in flight; {} at a time, on {} each", counted(jobs_, "item"),
                                counted(gate.slots(), "run"), counted(runner_->options().threads, "thread")));

    const auto rows = csv_    ? csv_rows(model, summariser_.top(), queue.is_conversation())
                      : json_ ? json_rows()
                              : text_rows();
    Progress progress(queue.share());
    const auto finish = [&] {
      rows->finish();
      progress.finish();
      return progress.failed() == 0 ? 0 : 1;
    };
    const auto deliver = [&](Outcome& outcome) {
      commit(outcome);
      queue.finish(outcome.item);
      if (!outcome.item.is_done || queue.is_conversation()) rows->print_row(outcome.item, outcome.summaries);
      progress.count(outcome.item);
      if (fail_fast_ && progress.failed() != 0) exit_now(finish());
    };
    run_pipeline(
        queue, jobs_, [&](Outcome& outcome) { attempt(outcome, [&] { work(outcome, gate); }); }, deliver);
    return finish();
  }

 private:
  void check_flags() const {
    const bool has_list = !queue_options_.list.empty();
    const bool writes = !queue_options_.outputs.empty();
    if (csv_ && json_) fail(Fault::Usage, "choose one of --csv and --json");
    if (!has_list && input_options_.arguments.empty())
      fail(Fault::Usage, "there are no items; give --input DIR or --list FILE");
    if (!has_list && queue_options_.nul_separated) fail(Fault::Usage, "-0 needs --list");
    if (!has_list && !writes && queue_options_.resume) fail(Fault::Usage, "--resume needs --output");
    if (!writes && queue_options_.format != "npz") fail(Fault::Usage, "--format needs --output");
    if (!has_list && overlay_ && queue_options_.format != "png")
      fail(Fault::Usage, "--overlay needs --format png");
  }

  // Small items go fastest with a core each, as no step then waits for another thread. Large ones take turns
  // on all the cores, which keeps memory down. Returns how many run at once.
  int64_t share_cores(const ItemQueue& queue) {
    const int64_t cores = options_.threads;
    const bool is_automatic = jobs_ == 0;
    if (is_automatic ? queue.all().size >= 4 * cores : jobs_ >= cores) {
      Options alone = options_;
      alone.threads = 1;
      runner_.emplace(*model_, alone);
      if (is_automatic && fits_several(queue.all(), cores)) jobs_ = std::max<int64_t>(cores, 2);
      if (jobs_ != 0) return cores;
      runner_.emplace(*model_, options_);
      jobs_ = 1;
    }
    if (jobs_ == 0)
      jobs_ = queue.is_conversation() || (queue.all().size > 1 && fits_several(queue.all(), 2)) ? 2 : 1;
    return 1;
  }

  // Judges by the first items of the whole batch, so that every shard and every resumption decides alike.
  bool fits_several(const ItemList& items, int64_t count) const {
    constexpr size_t kMostTried = 8;
    for (size_t i = 0; i < std::min(items.size, kMostTried); ++i) {
      try {
        const Item item = items.at(i);
        if (!std::ranges::all_of(item.inputs, can_read_twice)) return false;
        const Inputs inputs = read_inputs(*model_, item.inputs, input_options_, options_.memory_limit);
        const PlanInfo plan = runner_->plan(inputs.tensors);
        size_t bytes = plan.arena_bytes;
        for (const NamedTensor& input : inputs.tensors) bytes += input.tensor.bytes();
        return bytes <= kSmallItem && plan.memory_bytes + count * bytes <= options_.memory_limit;
      } catch (const Error&) {
        continue;  // its row will say why
      }
    }
    return false;
  }

  static bool can_read_twice(const Binding& input) {
    return !exists(input.path) || is_plain_file(input.path);
  }

  void work(Outcome& outcome, RunGate& gate) const {
    const Item& item = outcome.item;
    Inputs inputs = read_inputs(*model_, item.inputs, input_options_, options_.memory_limit);
    const MappedFile* overlay = overlay_ ? overlay_picture(inputs) : nullptr;
    const Request request{values_to_request(item.targets, *model_)};
    NamedTensors results;
    gate.pass(gate.slots() > 1 ? runner_->plan(inputs.tensors, request.outputs).memory_bytes : 0, [&] {
      const Watchdog watchdog(options_.timeout, kTimeoutGrace);
      results = runner_->run(inputs.tensors, request);
    });
    inputs.tensors.clear();
    outcome.summaries = summariser_(results);
    outcome.files = write_outputs(item.targets, results, *model_, input_options_, overlay);
  }

  // A failure is the item's own, unless it is a full disk.
  static void attempt(Outcome& outcome, const std::function<void()>& step) {
    if (!outcome.item.problem.empty() || outcome.item.is_done) return;
    try {
      step();
    } catch (const DiskFull& error) {
      outcome.fatal = std::make_exception_ptr(
          Error(Fault::Run, format("{}; make room, then add --resume", error.what())));
    } catch (...) {
      outcome.item.problem = current_error_message();
      outcome.summaries.clear();
    }
  }

  // Just before its row is printed, so that the rows and the files tell one story however the batch ends.
  static void commit(Outcome& outcome) {
    attempt(outcome, [&] { std::ranges::for_each(outcome.files, &OutputFile::commit); });
    outcome.files.clear();
    if (outcome.fatal) std::rethrow_exception(outcome.fatal);
  }

  QueueOptions queue_options_;
  Summariser summariser_;
  int64_t jobs_ = 0;
  bool fail_fast_ = false;
  bool overlay_ = false;
  bool csv_ = false;
  std::optional<Model> model_;
};

}  // namespace

std::unique_ptr<Command> batch_command() { return std::make_unique<Batch>(); }

}  // namespace onnxrun::cli
