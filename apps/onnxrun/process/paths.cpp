#include "process/paths.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

mode_t mode_of(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_mode : 0;
}

size_t name_start(const std::string& path) { return path.rfind('/') + 1; }

size_t extension_start(const std::string& path) {
  const size_t dot = path.rfind('.');
  return dot != std::string::npos && dot > name_start(path) ? dot : path.size();
}

}  // namespace

bool exists(const std::string& path) { return file_id(path).has_value(); }

bool is_plain_file(const std::string& path) { return S_ISREG(mode_of(path)); }
bool is_folder(const std::string& path) { return S_ISDIR(mode_of(path)); }

std::string folder_of(const std::string& path) { return path.substr(0, name_start(path)); }

std::string stem_of(const std::string& path) {
  return path.substr(name_start(path), extension_start(path) - name_start(path));
}

std::string extension_of(const std::string& path) {
  std::string extension = path.substr(extension_start(path));
  for (char& letter : extension) letter = std::tolower(letter & 0xFF);
  return extension;
}

std::string path_in(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.ends_with('/') ? folder + name : folder + "/" + name;
}

Strings list_folder(const std::string& folder) {
  DIR* stream = opendir(folder.c_str());
  if (stream == nullptr) fail(Fault::Input, "{}: {}", folder, std::strerror(errno));
  Strings names;
  while (const dirent* entry = readdir(stream)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  closedir(stream);
  std::ranges::sort(names, natural_less);
  return names;
}

void make_folder(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    const std::string part = folder.substr(0, end);
    if (mkdir(part.c_str(), 0777) == 0) continue;
    const int code = errno;
    if (!is_folder(part)) fail(Fault::Run, "cannot make the folder {}: {}", part, std::strerror(code));
  }
}

std::optional<FileId> file_id(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

std::string safe_file_name(const std::string& name) {
  constexpr size_t kLongest = 200;  // leaves room for a number and an extension
  std::string safe;
  for (std::string_view rest = name; !rest.empty() && safe.size() < kLongest;) {
    const char32_t character = take_character(rest);
    const bool misleads = character == '/' || character == '\\' || is_control(character) ||
                          (safe.empty() && (character == '.' || character == '-'));
    append_character(safe, misleads ? U'_' : character);
  }
  return safe.empty() ? "_" : safe;
}

}  // namespace onnxrun::cli
