#include "toolkit/save/record.h"

#include <fcntl.h>
#include <sys/file.h>

#include <charconv>

#include "toolkit/system/descriptor.h"
#include "toolkit/system/output_file.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

constexpr const char* kFileName = ".onnxrun-record";
constexpr std::string_view kHeading = "onnxrun results, version 2";
constexpr size_t kDigits = 16;

Digest key_of(const std::string& result) { return digest_of(result.substr(folder_of(result).size())); }

// Those that are whole.
std::vector<Digest> digests_in(const std::string& line) {
  std::vector<Digest> digests;
  for (const std::string& word : split(line, ' ')) {
    Digest digest = 0;
    if (std::from_chars(word.data(), word.data() + word.size(), digest, 16).ptr != word.data() + kDigits)
      break;
    digests.push_back(digest);
  }
  return digests;
}

}  // namespace

Record::Entries Record::read(const std::string& path) {
  Entries entries;
  if (!exists(path)) return entries;
  const auto file = with_context([&] { return path; }, [&] { return map_file(path, Fault::Input); });
  for (const std::string& line : split(as_text(file->bytes()), '\n')) {
    if (line.starts_with(kHeading.substr(0, kHeading.size() - 1)) && line.size() >= kHeading.size() &&
        line != kHeading)
      fail(Fault::Input, "{} is from a newer onnxrun", path);
    const std::vector<Digest> digests = digests_in(line);
    if (digests.empty()) continue;
    entries[digests[0]] =
        digests.size() == 4 ? std::optional(Provenance{digests[1], digests[2], digests[3]}) : std::nullopt;
  }
  return entries;
}

Record::State Record::state_of(const std::string& result, const Provenance& wanted) {
  if (!is_plain_file(result)) return State::Missing;
  const std::string folder = folder_of(result);
  const std::scoped_lock lock(mutex_);
  if (!folders_.contains(folder)) folders_.emplace(folder, read(folder + kFileName));
  const Entries& entries = folders_[folder];
  const auto entry = entries.find(key_of(result));
  if (entry == entries.end()) return State::Current;
  const std::optional<Provenance>& made = entry->second;
  if (!made) return State::Unfinished;
  if (made->model != wanted.model) return State::OtherModel;
  if (made->options != wanted.options) return State::OtherOptions;
  return wanted.inputs && made->inputs != wanted.inputs ? State::OtherInputs : State::Current;
}

// A line starts with its newline, so that one that is cut short spoils no other.
void Record::append(const std::string& result, const std::optional<Provenance>& provenance) {
  if (result.starts_with("/dev/fd/") || (exists(result) && !is_plain_file(result))) return;
  std::string line = format("\n{:016x}", key_of(result));
  if (provenance)
    line += format(" {:016x} {:016x} {:016x}", provenance->model, provenance->options,
                   provenance->inputs.value_or(0));

  const std::string folder = folder_of(result);
  const std::string path = folder + kFileName;
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file.get() < 0) fail_to_write(path);
  flock(file.get(), LOCK_EX);  // on a network, appending is safe only under a lock
  write_all(file.get(), lseek(file.get(), 0, SEEK_END) == 0 ? std::string(kHeading) + line : line, path);
  const std::scoped_lock lock(mutex_);
  if (folders_.contains(folder)) folders_[folder][key_of(result)] = provenance;
}

}  // namespace onnxrun::toolkit
