// onnxrun batch: loads a model once and runs it on many inputs.
#include <algorithm>

#include "arguments/bindings.h"
#include "batch/pipeline.h"
#include "batch/progress.h"
#include "batch/rows.h"
#include "commands/item_command.h"
#include "core/array.h"
#include "core/limits.h"
#include "core/log.h"
#include "core/text_store.h"
#include "print/console.h"
#include "process/process.h"
#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

// An item that works in less memory than this is worth having several of at once.
constexpr size_t kSmallItem = 96 << 20;

// A run that overstays its --timeout fails its item when its kernel ends. Only after this does the batch end
// too.
constexpr double kTimeoutGrace = 10;

class Batch final : public ItemCommand {
 public:
  Usage usage() override {
    const auto set_shard = [this](const std::string& text) {
      const Strings parts = split(text, '/');
      if (parts.size() != 2) fail(Fault::Usage, "\"{}\" is not K/N", text);
      queue_options_.shards = parse_integer(parts[1], 1, INT32_MAX);
      queue_options_.shard = parse_integer(parts[0], 1, queue_options_.shards);
    };
    const auto set_format = [this](const std::string& text) {
      parse_choice(text, {"npz", "npy", "csv", "png", "jpg", "mp4", "mkv"});
      format_ = text;
    };
    const FlagGroup items{
        "Items",
        {{"[FILE...]", "", "More values of --input, as a shell expands a pattern", store(input_.arguments)},
         {"-r,--recursive", "", "Take a folder's whole tree, as ** does in a pattern",
          turn_on(queue_options_.recursive)},
         {"--list", "FILE", "Paths or JSON requests, one to a line; - for stdin", store(queue_options_.list)},
         {"-0,--null", "", "The list's paths end in NUL", turn_on(queue_options_.nul_separated)},
         {"--resume", "", "Skip items whose results exist and are up to date", turn_on(resume_)},
         {"--shard", "K/N", "Do the Kth of N parts, K from 1", set_shard},
         {"--jobs", "N", "Items in flight (default: whatever is fastest)", store(jobs_, 1, limits::kThreads)},
         {"--fail-fast", "", "Stop at the first failure", turn_on(fail_fast_)}}};
    const FlagGroup results{
        "Results",
        {{"-o,--output", "[NAME=]DIR", "Write DIR/STEM.npz for each item; or, of a video, FILE.mp4",
          store(outputs_)},
         {"--format", "npz|npy|csv|png|jpg|mp4|mkv", "What is written (default npz)", set_format},
         {"--mirror", "DIR", "Give results the folders that their inputs have below this",
          store(queue_options_.mirror)},
         {"--csv", "", "Print the rows as CSV", turn_on(csv_)}}};
    Usage usage = usage_for_items(
        {items, results},
        "  onnxrun batch model.onnx --input photos/ --recursive --output results/ --resume\n"
        "  onnxrun batch model.onnx -i image='frames/*.png' -i mask=masks/ -o filled/ --format png\n"
        "  onnxrun batch yolo.onnx -i clip.mp4 --letterbox 640 --boxes --overlay -o found.mp4 --json\n"
        "  find . -name '*.jpg' -print0 | onnxrun batch model.onnx --list - -0 --csv > table.csv\n");
    Flag& input = usage.groups[1].flags.front();
    input.value = "[NAME=]PATH";
    input.help = "Repeatable. A folder or pattern gives the items; a file is shared by all";
    return usage;
  }

  int execute() override {
    check_flags();
    allow_many_open_files();
    prepare();
    const ResultFiles files(bind_values(outputs_, *file_), format_, model(),
                            result_.findings.boxes && result_.pictures.overlay);
    Claims claims;
    protect_shared_files(claims);
    resumption_.emplace(model(), digest_of_options(options_, input_.feed, result_.findings, result_.pictures),
                        resume_, carries() && input_.feed.chunk == 0);
    ItemQueue queue(queue_options_, input_bindings(), {*file_, input_.feed, files, claims, *resumption_});
    is_conversation_ = queue.is_conversation();
    RunGate gate(share_cores(queue), options_.memory_limit);
    log(Severity::Debug,
        format("{} in flight; {} at a time, on {} each", counted(jobs_, "item"), counted(gate.slots(), "run"),
               counted(session_->options().threads, "thread")));

    const auto rows = csv_    ? csv_rows(model(), result_.findings, queue.has_parts(), is_conversation_)
                      : json_ ? json_rows()
                              : text_rows(result_.findings.all_values);
    if (resume_) start_on_a_new_line();
    Progress progress(queue.has_parts() ? 0 : queue.share());
    const auto finish = [&] {
      rows->finish();
      progress.finish();
      return progress.failed() == 0 ? 0 : 1;
    };
    const auto deliver = [&](Outcome& outcome) {
      const Item& item = outcome.item;
      const Strings recorded = commit(outcome);
      queue.finish(item);
      if (!item.is_done || is_conversation_) rows->print_row(item, outcome.findings);
      for (const std::string& path : recorded) resumption_->after_row(item, path);
      progress.count(item);
      if (fail_fast_ && progress.failed() != 0) exit_now(finish());
    };
    run_pipeline(
        queue, jobs_, [&](Outcome& outcome) { attempt(outcome, [&] { work(outcome, gate); }); }, deliver);
    return finish();
  }

 private:
  bool carries() const { return !input_.feed.carried.empty(); }

  // A script that names its files and hears each answer needs no record, unless it asks for one.
  bool is_recorded(const Item& item) const { return resume_ || !is_conversation_ || !item.names_its_targets; }

  void check_flags() const {
    const bool has_list = !queue_options_.list.empty();
    const bool writes = !outputs_.empty();
    if (csv_ && json_) fail(Fault::Usage, "choose one of --csv and --json");
    if (!has_list && input_.arguments.empty())
      fail(Fault::Usage, "there are no items; give --input DIR or --list FILE");
    if (!has_list && queue_options_.nul_separated) fail(Fault::Usage, "-0 needs --list");
    if (!has_list && !writes && resume_) fail(Fault::Usage, "--resume needs --output");
    if (!writes && format_ != "npz") fail(Fault::Usage, "--format needs --output");
    if (!has_list && result_.pictures.overlay && !names_picture("result." + format_) &&
        std::ranges::none_of(outputs_, can_write_video))
      fail(Fault::Usage, "--overlay needs --format png, jpg or mp4");
    if (carries() && queue_options_.shards > 1 && input_.feed.chunk == 0)
      fail(Fault::Usage, "--carry needs every item in turn, and so does not go with --shard");
  }

  // Small items go fastest with a core each, as no step then waits for another thread. Large ones take turns
  // on all the cores, which keeps memory down. Returns how many run at once.
  int64_t share_cores(const ItemQueue& queue) {
    if (carries() || (jobs_ == 0 && queue.has_parts())) {
      jobs_ = carries() ? 1 : 2;
      return 1;
    }
    const int64_t cores = options_.threads;
    const bool is_automatic = jobs_ == 0;
    if (is_automatic ? queue.all().size >= 4 * cores : jobs_ >= cores) {
      Options alone = options_;
      alone.threads = 1;
      session_.emplace(*file_, alone);
      if (is_automatic && fits_several(queue.all(), cores)) jobs_ = std::max<int64_t>(cores, 2);
      if (jobs_ != 0) return cores;
      session_.emplace(*file_, options_);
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
        const Inputs inputs = read(item.inputs);
        const PlanReport plan = session_->plan(to_arrays(inputs.tensors));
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

  void work(Outcome& outcome, RunGate& gate) {
    const TextScope texts;
    Item& item = outcome.item;
    if (!item.targets.empty() && is_recorded(item)) {
      resumption_->identify(item);
      item.is_done = item.videos.empty() && resumption_->is_done(item);
    }
    if (item.is_done && !carries()) return;
    Results results =
        compute(item, item.all_targets(), [&](const NamedTensors& tensors, const RunOptions& options) {
          const std::vector<Array> inputs = to_arrays(tensors);
          NamedTensors values;
          gate.pass(gate.slots() > 1 ? session_->plan(inputs, options.outputs).memory_bytes : 0, [&] {
            const Watchdog watchdog(options_.timeout, kTimeoutGrace);
            values = to_tensors(session_->run(inputs, options));
          });
          return values;
        });
    if (item.is_done) return;  // it ran only for what it carries on
    outcome.findings = examine(results);
    outcome.files = write_outputs(item.targets, results, model(), result_.pictures, input_.feed);
    if (!item.part) return;
    outcome.contribution = contribution_to(item.videos, results, item.part->time.value_or(0), model(),
                                           result_.pictures, input_.feed);
    item.part->content = {};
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
      outcome.item.is_done = false;
      outcome.findings = {};
    }
  }

  // A video is written only if every one of its frames can be.
  void add_to_videos(Outcome& outcome) {
    const Item& item = outcome.item;
    if (item.part->index == 0)
      videos_.emplace(item.videos, item.inputs[item.part->binding].path, options_.memory_limit);
    if (!videos_) return;
    videos_->add(outcome.contribution);
    if (!item.part->is_last) return;
    for (OutputFile& file : videos_->finish(model())) outcome.files.push_back(std::move(file));
  }

  // Just before its row is printed, so that the rows and the files tell one story however the batch ends.
  // Returns the files that the record now has as begun.
  Strings commit(Outcome& outcome) {
    const Item& item = outcome.item;
    Strings recorded;
    attempt(outcome, [&] {
      if (item.part && !item.videos.empty()) add_to_videos(outcome);
      for (OutputFile& file : outcome.files) {
        if (is_recorded(item)) resumption_->before_commit(recorded.emplace_back(file.path()));
        file.commit();
      }
    });
    outcome.files.clear();
    if (!item.problem.empty() || !item.part || item.part->is_last) videos_.reset();
    if (outcome.fatal) std::rethrow_exception(outcome.fatal);
    return item.problem.empty() ? recorded : Strings();
  }

  QueueOptions queue_options_;
  Strings outputs_;
  std::string format_ = "npz";
  int64_t jobs_ = 0;
  bool resume_ = false;
  bool fail_fast_ = false;
  bool csv_ = false;

  bool is_conversation_ = false;
  std::optional<Resumption> resumption_;
  std::optional<Gathering> videos_;
};

}  // namespace

std::unique_ptr<Command> batch_command() { return std::make_unique<Batch>(); }

}  // namespace onnxrun::cli
