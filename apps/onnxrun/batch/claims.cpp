#include "batch/claims.h"

#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

size_t hash_of(const std::string& text) { return std::hash<std::string>()(text); }

// The same for every path to a file that exists. Zero if there is none.
size_t content_key(const std::string& path) {
  const std::optional<FileId> id = file_id(path);
  return id ? hash_of(format("{} {}", id->first, id->second)) : 0;
}

// The same for every path to one name in one folder, whether or not there is a file yet.
size_t place_key(const std::string& link) {
  const std::string path = link_target(link);
  const std::string folder = folder_of(path);
  return hash_of(format("{} {}", content_key(folder + "."), path.substr(folder.size())));
}

}  // namespace

void Claims::protect(const std::string& input) {
  const std::string path = input == "-" ? "/dev/stdin" : input;
  if (!is_plain_file(path)) return;
  const size_t key = content_key(path);
  const std::scoped_lock lock(mutex_);
  ++readers_[key];
}

std::string Claims::problem_with(const Item& item, const std::string& target) const {
  const auto readers = readers_.find(content_key(target));
  if (readers != readers_.end() && (readers->second > 0 || !item.names_its_targets)) {
    return format("the output {} would overwrite an input", target);
  }
  const auto writer = writers_.find(place_key(target));
  if (writer == writers_.end() || target == "/dev/null") return {};
  const bool is_repeat =
      writer->second.is_answered && (item.names_its_targets || writer->second.item == hash_of(item.name));
  if (is_repeat) return {};
  const bool is_named_by_stem =
      !item.names_its_targets && !item.stem.empty() && target.find(item.stem) != target.npos;
  return format("an earlier item also writes {}{}", target,
                is_named_by_stem ? "; if it is in another folder, see --mirror" : "");
}

void Claims::claim(Item& item) {
  const std::scoped_lock lock(mutex_);
  for (const Binding& input : item.inputs)
    item.reads_a_result |= !writers_.empty() && writers_.contains(place_key(input.path));
  for (const Binding& target : item.targets) {
    if (item.problem.empty()) item.problem = problem_with(item, target.path);
  }
  if (!item.problem.empty()) item.targets.clear();
  for (const Binding& target : item.targets) writers_[place_key(target.path)] = {hash_of(item.name)};
}

void Claims::release(const Item& item) {
  const std::scoped_lock lock(mutex_);
  for (const Binding& input : item.inputs) {
    const auto readers = readers_.find(content_key(input.path));
    if (readers != readers_.end() && readers->second > 0) --readers->second;
  }
  for (const Binding& target : item.all_targets()) {
    if (item.names_its_targets) {
      writers_.erase(place_key(target.path));
    } else {
      writers_[place_key(target.path)].is_answered = true;
    }
  }
}

}  // namespace onnxrun::cli
