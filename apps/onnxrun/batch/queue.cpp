#include "batch/queue.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "arguments/outputs.h"
#include "process/paths.h"

namespace onnxrun::cli {
namespace {

// The outputs that may be pictures, by what the model declares.
std::vector<Port> picture_outputs(const Model& model) {
  std::vector<Port> ports = model.outputs;
  std::erase_if(ports, [](const Port& port) { return port.shape && port.shape->size() < 3; });
  return ports.empty() ? model.outputs : ports;
}

}  // namespace

ItemQueue::ItemQueue(QueueOptions options, const Bindings& inputs, const Model& model)
    : options_(std::move(options)), shared_(inputs), model_(model), splitter_(options_.nul_separated) {
  if (options_.list.empty()) {
    list_ = items_from_files(inputs, model);
  } else {
    with_context([&] { return options_.list; }, [&] { open_list(); });
  }
  choose_result_files();

  claims_.protect(model.path);
  claims_.protect(options_.list);
  const bool may_write = !result_files_.empty() || !options_.list.empty();
  for (size_t i = 0; may_write && i < list_.size; ++i) {
    for (const Binding& input : list_.at(i).inputs) claims_.protect(input.path);
  }
}

void ItemQueue::open_list() {
  for (const Binding& binding : shared_) {
    if (is_folder(binding.path))
      fail(Fault::Usage, "gives the items, so --input cannot be the folder {}", binding.path);
  }
  descriptor_ = options_.list == "-" ? STDIN_FILENO : open(options_.list.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0)
    fail(Fault::Input, "cannot be read: {}", std::strerror(errno));
  if (!S_ISREG(status.st_mode)) return;

  const auto lines = std::make_shared<Strings>(
      read_lines(as_text(MappedFile(descriptor_, Fault::Input).bytes()), options_.nul_separated));
  list_ = {lines->size(), [this, lines](size_t i) {
             return item_from_line((*lines)[i], options_.nul_separated, shared_, model_);
           }};
  descriptor_ = -1;
}

void ItemQueue::choose_result_files() {
  const std::string extension = "." + options_.format;
  const Bindings destinations = bind_values(options_.outputs, model_);
  for (const auto& [value, folder] : destinations) {
    if (!is_folder(folder) &&
        (folder == "-" || contains({".npy", ".npz", ".csv", ".png", ".pb"}, extension_of(folder)))) {
      fail(Fault::Usage, "--output of a batch is a folder, and {} looks like a file; for a table use --csv",
           folder);
    }
    make_folder(folder);
    if (access(folder.c_str(), W_OK) != 0)
      fail(Fault::Run, "cannot write in {}: {}", folder, std::strerror(errno));
    if (options_.format == "npz") {
      result_files_.push_back({value, folder, extension});
      continue;
    }
    std::vector<Port> ports = options_.format == "png" ? picture_outputs(model_) : model_.outputs;
    if (!value.empty()) ports.assign(1, {.name = value});
    const bool is_alone = ports.size() == 1 && std::ranges::count(destinations, folder, &Binding::path) == 1;
    for (const auto& [name, file] : targets_in_folder("", extension, ports)) {
      result_files_.push_back({name, folder, is_alone ? extension_of(file) : "." + file});
    }
  }
}

std::optional<Item> ItemQueue::next() {
  while (ready_.empty() && seen_ < list_.size) admit(list_.at(seen_));
  while (ready_.empty() && descriptor_ >= 0)
    with_context([&] { return options_.list; }, [&] { read_more(); });
  if (ready_.empty()) return std::nullopt;
  Item item = std::move(ready_.front());
  ready_.pop_front();
  const auto is_written = [](const Binding& target) { return is_plain_file(target.path); };
  item.is_done = options_.resume && !item.targets.empty() && std::ranges::all_of(item.targets, is_written);
  return item;
}

// Lines that arrive together are claimed together, before any of them is answered.
void ItemQueue::read_more() {
  pollfd readable{.fd = descriptor_, .events = POLLIN};
  poll(&readable, 1, -1);
  std::string piece(1 << 16, '\0');
  const ssize_t size = read(descriptor_, piece.data(), piece.size());
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return;
  if (size < 0) fail(Fault::Input, "cannot be read: {}", std::strerror(errno));
  if (size == 0) descriptor_ = -1;
  piece.resize(size);

  std::vector<Item> items;
  for (const std::string& line : splitter_.feed(piece)) {
    const Item& item = items.emplace_back(item_from_line(line, options_.nul_separated, shared_, model_));
    for (const Binding& input : item.inputs) claims_.protect(input.path);
  }
  for (Item& item : items) admit(std::move(item));
}

// Other shards' items are claimed too, so that a clash between two shards is caught.
void ItemQueue::admit(Item item) {
  if (!item.names_its_targets) {
    for (const auto& [value, folder, suffix] : result_files_)
      item.targets.push_back({value, path_in(folder, stem_of(item.name) + suffix)});
  }
  claims_.claim(item);
  if (seen_++ % options_.shards + 1 == options_.shard) ready_.push_back(std::move(item));
}

void ItemQueue::finish(const Item& item) {
  if (is_conversation()) claims_.release(item);
}

}  // namespace onnxrun::cli
