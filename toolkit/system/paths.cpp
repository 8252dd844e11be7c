#include "toolkit/system/paths.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

namespace fs = std::filesystem;

fs::file_status status_of(const std::string& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

}  // namespace

bool exists(const std::string& path) { return fs::exists(status_of(path)); }
bool is_plain_file(const std::string& path) { return fs::is_regular_file(status_of(path)); }
bool is_folder(const std::string& path) { return fs::is_directory(status_of(path)); }

std::string folder_of(const std::string& path) { return fs::path(path).remove_filename(); }
std::string stem_of(const std::string& path) { return fs::path(path).stem(); }
std::string extension_of(const std::string& path) { return lower_case(fs::path(path).extension().native()); }

std::string path_in(const std::string& folder, const std::string& name) { return fs::path(folder) / name; }

Strings list_folder(const std::string& folder) {
  Strings names;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder))
      names.push_back(entry.path().filename());
  } catch (const fs::filesystem_error& error) {
    fail(Fault::Input, "{}: {}", folder, error.code().message());
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  std::ranges::sort(names, natural_less);
  return names;
}

void make_folder(const std::string& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail(Fault::Run, "cannot make the folder {}: {}", folder, error.message());
}

std::string link_target(const std::string& path) {
  constexpr int kMostLinks = 40;  // as in Linux
  fs::path place = path;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(place, no_link);
    if (no_link) break;
    place = place.parent_path() / next;
  }
  return place;
}

std::optional<std::string> path_below(const std::string& folder, const std::string& path) {
  const auto whole = [](const std::string& part) { return (fs::current_path() / part).lexically_normal(); };
  const fs::path rest = whole(path).lexically_relative(whole(folder));
  if (rest.empty() || *rest.begin() == ".." || rest == ".") return std::nullopt;
  return rest.string();
}

std::optional<FileId> file_id(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

std::string safe_file_name(const std::string& name) {
  constexpr size_t kLongest = 200;  // leaves room for a number and an extension
  std::string safe;
  for (const char32_t character : characters_of(name)) {
    if (safe.size() >= kLongest) break;
    const bool misleads = character == '/' || character == '\\' || is_control(character) ||
                          (safe.empty() && (character == '.' || character == '-'));
    safe += misleads ? "_" : utf8_of({&character, 1});
  }
  return safe.empty() ? "_" : safe;
}

}  // namespace onnxrun::toolkit
