#include "toolkit/feed/files.h"

#include <glob.h>

#include <algorithm>
#include <deque>
#include <set>

#include "toolkit/feed/source.h"
#include "toolkit/formats/lists.h"
#include "toolkit/picture/video.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

constexpr std::string_view kWildcards = "*?[{";

enum class Rank { ArrayOrPicture, SoundOrVideo, Table, Other };

// A file that is named like data is an item even if it cannot be read, so that it is reported and not passed
// over.
Rank rank_of(const std::string& path) {
  static const Strings kArraysAndPictures = {".npy", ".npz", ".pb",  ".jpg",  ".jpeg", ".png", ".webp",
                                             ".gif", ".bmp", ".tif", ".tiff", ".heic", ".avif"};
  if (exists(path) && !is_plain_file(path)) return Rank::Other;
  if (contains(kArraysAndPictures, extension_of(path))) return Rank::ArrayOrPicture;
  if (contains({".wav", ".flac"}, extension_of(path)) || is_video(path)) return Rank::SoundOrVideo;
  if (is_table(path)) return Rank::Table;
  try {
    const Source::Format kind = Source(path).format();
    return kind == Source::Format::Table   ? Rank::Other
           : kind == Source::Format::Sound ? Rank::SoundOrVideo
                                           : Rank::ArrayOrPicture;
  } catch (const Error&) {
    return Rank::Other;
  }
}

// `root` and the folders below it, each once, and by a real name if it has one. Links that lead up are
// ignored.
Strings folders_from(const std::string& root, const Strings& avoided) {
  std::set<std::optional<FileId>> seen;
  for (const std::string& folder : avoided) seen.insert(file_id(folder));
  for (std::string above = path_in(root, "."); file_id(above) != file_id(above + "/.."); above += "/..")
    seen.insert(file_id(above + "/.."));
  seen.erase(file_id(path_in(root, ".")));

  Strings folders;
  for (std::deque<std::string> waiting = {root}; !waiting.empty();) {
    const std::string folder = waiting.front();
    waiting.pop_front();
    if (!seen.insert(file_id(path_in(folder, "."))).second) continue;
    folders.push_back(folder);
    for (const std::string& name : list_folder(folder.empty() ? "." : folder)) {
      const std::string path = path_in(folder, name);
      if (is_folder(path)) link_target(path) == path ? waiting.push_front(path) : waiting.push_back(path);
    }
  }
  return folders;
}

// Folders end in a slash.
Strings expand(const std::string& pattern) {
  glob_t matches{};
  const int status =
      glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK | GLOB_BRACE | GLOB_TILDE, nullptr, &matches);
  Strings paths(matches.gl_pathv, matches.gl_pathv + (status == 0 ? matches.gl_pathc : 0));
  globfree(&matches);
  return paths;
}

std::string escaped(const std::string& path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("*?[]{},~\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// Where `**` is a whole step of the path.
size_t find_any_depth(const std::string& pattern) { return ("/" + pattern + "/").find("/**/"); }

// `pattern` is below `start`, which is a real path.
void add_matches(const std::string& start, const std::string& pattern, const Strings& avoided,
                 std::set<std::string>& paths) {
  const size_t at = find_any_depth(pattern);
  const std::string before = pattern.substr(0, at);
  const Strings found = before.empty() ? Strings{start} : expand(path_in(escaped(start), before));
  if (at == std::string::npos) return paths.insert(found.begin(), found.end());
  const std::string after = at + 3 < pattern.size() ? pattern.substr(at + 3) : "*";
  for (const std::string& root : found) {
    for (const std::string& folder : folders_from(root, avoided)) add_matches(folder, after, avoided, paths);
  }
}

// A PGM beside a picture of the same name is its mask, and must not take the name of its result.
void pass_over_masks(FoundFiles& found) {
  const auto is_bitmap = [](const std::string& path) {
    return contains({".ppm", ".pgm", ".pnm"}, extension_of(path));
  };
  if (std::ranges::none_of(found.paths, is_bitmap)) return;
  std::set<std::string> others;
  for (const std::string& path : found.paths) {
    if (!is_bitmap(path)) others.insert(folder_of(path) + stem_of(path));
  }
  std::erase_if(found.paths, [&](const std::string& path) {
    return is_bitmap(path) && others.contains(folder_of(path) + stem_of(path)) &&
           (found.other_files.push_back(path), true);
  });
}

}  // namespace

FoundFiles files_in(const std::string& folder, bool recursive, const Strings& avoided) {
  FoundFiles found{.root = path_in(folder, ""), .is_tree = recursive};
  std::vector<std::pair<Rank, std::string>> files;
  Rank best = Rank::Table;
  for (const std::string& inner : recursive ? folders_from(folder, avoided) : Strings{folder}) {
    for (const std::string& name : list_folder(inner)) {
      const std::string path = path_in(inner, name);
      if (!is_folder(path)) {
        best = std::min(best, files.emplace_back(rank_of(path), path).first);
      } else if (!recursive) {
        found.other_folders.push_back(path);
      }
    }
  }
  for (auto& [rank, path] : files)
    (rank == best ? found.paths : found.other_files).push_back(std::move(path));
  if (found.paths.empty()) {
    fail(Fault::Input, found.other_folders.empty() ? Cure() : Cure{"recursive"},
         "{} holds no array, picture, sound, video or table", folder);
  }
  pass_over_masks(found);
  std::ranges::sort(found.paths, natural_less);
  return found;
}

FoundFiles files_matching(const std::string& pattern, const Strings& avoided) {
  std::set<std::string> paths;
  add_matches("", pattern, avoided, paths);
  FoundFiles found{.is_tree = find_any_depth(pattern) != std::string::npos};
  for (const std::string& path : paths) {
    if (!path.ends_with('/')) {
      found.paths.push_back(path);
    } else if (!found.is_tree) {
      found.other_folders.push_back(path);
    }
  }
  if (found.paths.empty())
    fail(Fault::Input, "no file matches {}{}", pattern,
         found.other_folders.empty() ? "" : "; ** looks in folders too");
  std::ranges::sort(found.paths, natural_less);
  const Strings fixed = expand(folder_of(pattern.substr(0, pattern.find_first_of(kWildcards))));
  if (found.is_tree && !fixed.empty()) found.root = fixed.front();
  return found;
}

bool is_pattern(const std::string& text) {
  return text.find_first_of(kWildcards) != std::string::npos && !exists(text) && !looks_like_literal(text);
}

}  // namespace onnxrun::toolkit
