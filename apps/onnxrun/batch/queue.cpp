#include "batch/queue.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/log.h"
#include "print/cures.h"
#include "toolkit/formats/text.h"
#include "toolkit/picture/video.h"
#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

// A file that had more parts before leaves results that look like its own. They are the user's to remove.
void warn_of_leftovers(const Bindings& beyond_the_last) {
  for (const auto& [name, path] : beyond_the_last) {
    if (exists(path))
      log(Severity::Warning, format("{} and any after it are left from an earlier run", path));
  }
}

}  // namespace

ItemQueue::ItemQueue(QueueOptions options, const Bindings& inputs, const Setting& setting)
    : options_(std::move(options)),
      shared_(inputs),
      setting_(setting),
      has_parts_(setting.feed.chunk != 0),
      splitter_(options_.nul_separated) {
  if (options_.list.empty()) {
    list_ = items_from_files(inputs, setting.model.info(), setting.feed,
                             {options_.recursive, setting.results.folders()});
  } else {
    with_context([&] { return options_.list; }, [&] { open_list(); });
    setting.claims.protect(options_.list);
  }
  const bool may_write = !setting.results.empty() || !options_.list.empty();
  for (size_t i = 0; i < list_.size; ++i) {
    for (const Binding& input : list_.at(i).inputs) {
      has_parts_ |= is_video(input.path);
      if (may_write) setting.claims.protect(input.path);
    }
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

  const MappedFile file(descriptor_, Fault::Input);
  const auto lines =
      std::make_shared<Strings>(options_.nul_separated ? read_lines(as_text(file.bytes()), true)
                                                       : read_lines(decode_text(as_text(file.bytes()))));
  list_ = {lines->size(), [this, lines](size_t i) {
             return item_from_line((*lines)[i], options_.nul_separated, shared_, setting_.model);
           }};
  descriptor_ = -1;
}

std::optional<Item> ItemQueue::next() {
  while (ready_.empty() && seen_ < list_.size) admit(list_.at(seen_));
  while (ready_.empty() && descriptor_ >= 0)
    with_context([&] { return options_.list; }, [&] { read_more(); });
  if (ready_.empty()) return std::nullopt;
  if (parts_) return next_part();

  Item& item = ready_.front();
  if (item.problem.empty() && is_cut(item)) {
    if (!setting_.results.empty() || item.names_its_targets) setting_.resumption.identify(item);
    const bool has_only_videos = item.names_its_targets || setting_.results.targets_for("part").empty();
    item.is_done = has_only_videos && setting_.resumption.is_done(item);
    if (!item.is_done) return next_part();
  }
  Item whole = std::move(item);
  ready_.pop_front();
  return whole;
}

Item ItemQueue::next_part() {
  Item item = ready_.front();
  try {
    if (!parts_) parts_.emplace(setting_.model.info(), item.inputs, setting_.feed);
    item.part = parts_->next();
    if (!item.names_its_targets) {
      const auto targets_of = [&](int64_t part) {
        return setting_.results.targets_for(format("{}/{:06}", item.stem, part));
      };
      item.targets = targets_of(parts_given_);
      if (item.part->is_last) warn_of_leftovers(targets_of(parts_given_ + 1));
    }
    setting_.claims.claim(item);
  } catch (const Error& error) {
    item.part = {.index = parts_given_, .is_last = true};
    item.problem = message_of(error);
  }
  ++parts_given_;
  if (item.part->is_last) {
    parts_.reset();
    parts_given_ = 0;
    ready_.pop_front();
  }
  return item;
}

bool ItemQueue::is_cut(const Item& item) const {
  return binding_to_cut(item.inputs, setting_.feed).has_value();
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
    const Item& item =
        items.emplace_back(item_from_line(line, options_.nul_separated, shared_, setting_.model));
    for (const Binding& input : item.inputs) setting_.claims.protect(input.path);
  }
  for (Item& item : items) admit(std::move(item));
}

void ItemQueue::give_targets(Item& item) const {
  if (item.names_its_targets) {
    if (is_cut(item) && !std::ranges::all_of(item.targets, can_write_video, &Binding::path))
      fail(Fault::Input, "it is cut into parts, so a request can name only videos as its outputs");
    return;
  }
  if (!options_.mirror.empty()) {
    const std::optional<std::string> below = path_below(options_.mirror, item.name);
    if (!below) fail(Fault::Input, "it is not below {}, which --mirror names", options_.mirror);
    item.stem = folder_of(*below) + stem_of(*below);
  }
  item.targets = setting_.results.videos_for(item.stem);
  if (!is_cut(item))
    std::ranges::copy(setting_.results.targets_for(item.stem), std::back_inserter(item.targets));
}

// Other shards' items are claimed too, so that a clash between two shards is caught.
void ItemQueue::admit(Item item) {
  try {
    if (item.problem.empty()) give_targets(item);
  } catch (const Error& error) {
    item.problem = message_of(error);
  }
  setting_.claims.claim(item);
  if (is_cut(item)) item.videos = std::exchange(item.targets, {});
  if (seen_++ % options_.shards + 1 == options_.shard) ready_.push_back(std::move(item));
}

void ItemQueue::finish(const Item& item) {
  if (!is_conversation()) return;
  const bool has_more = item.part && !item.part->is_last;
  setting_.claims.release(has_more ? Item{.targets = item.targets} : item);
}

}  // namespace onnxrun::cli
