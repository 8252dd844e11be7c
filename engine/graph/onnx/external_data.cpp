#include "graph/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "graph/onnx/file_kind.h"
#include "graph/onnx/tensor_proto.h"

namespace onnxrun {
namespace {

namespace fs = std::filesystem;

uint64_t parse_size(std::string_view key, const std::string& text) {
  uint64_t size = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, size);
  require(error == std::errc() && stop == end, "the {} \"{}\" is not a number of bytes", key, text);
  return size;
}

// With every link followed. Empty if there is no such file.
fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

bool is_within(const fs::path& folder, const fs::path& path) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

void check_stays_inside(bool allowed) {
  if (!allowed) fail(Fault::Model, Cure{"allow_external_paths"}, "lies outside the model's folder");
}

}  // namespace

// A model that is a link has two folders: the link's and the file's own. In a Hugging Face cache the data is
// named from the first and is itself a link into the second.
std::string ExternalData::resolve(const std::string& location) const {
  require(!location.empty() && location.find('\0') == std::string::npos, "is not the name of a file");
  const fs::path relative = fs::path(location).lexically_normal();
  check_stays_inside(allow_any_path_ || (relative.is_relative() && *relative.begin() != ".."));

  std::error_code ignored;
  const fs::path model = real_path(model_path_);
  const bool is_folder = fs::is_directory(model, ignored);  // a model in memory may name one instead
  const fs::path named_folder = is_folder ? model : real_path(fs::path(model_path_).parent_path() / ".");
  const fs::path own_folder = is_folder ? model : model.parent_path();
  require(allow_any_path_ || !own_folder.empty(), "cannot be found, as the model was not read from a folder");
  fs::path path = real_path(named_folder / relative);
  if (path.empty()) path = real_path(own_folder / relative);
  require(!path.empty(), "is missing; it must be kept beside the model");
  check_stays_inside(allow_any_path_ || is_within(named_folder, path) || is_within(own_folder, path));

  require(fs::is_regular_file(path, ignored), "is not a regular file");
  return path;
}

Tensor ExternalData::read(const TensorType& type, const ExternalPlace& place) {
  const auto describe = [&] { return format("external data \"{}\"", place.location); };
  return with_context(describe, [&] {
    std::shared_ptr<const MappedFile>& file = files_[place.location];
    if (!file) file = map_file(paths_.emplace_back(resolve(place.location)), Fault::Model);
    const Bytes bytes = file->bytes();
    require(!is_lfs_pointer(as_text(bytes)), "is a Git LFS pointer; fetch the real file with `git lfs pull`");

    const uint64_t offset = place.offset ? parse_size("offset", *place.offset) : 0;
    const uint64_t length = place.length ? parse_size("length", *place.length) : raw_size(type);
    require(offset <= bytes.size() && length <= bytes.size() - offset,
            "{} bytes at offset {} run past the end of the file, which has {}", length, offset, bytes.size());
    return decode_raw(type, bytes.subspan(offset, length), file);
  });
}

}  // namespace onnxrun
