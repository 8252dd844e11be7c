#include "toolkit/formats/npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <optional>

#include "toolkit/formats/npy.h"

namespace onnxrun::toolkit {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Entry = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

constexpr std::string_view kSuffix = ".npy";

Archive open_archive(zip_source_t* source, int flags, Fault fault) {
  if (source == nullptr) throw std::bad_alloc();
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source, flags, &error), zip_discard);
  const std::string reason = archive ? "" : zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive) return archive;
  zip_source_free(source);
  fail(fault, "is a damaged or cut short npz file ({})", reason);
}

void read_exactly(const Entry& entry, std::byte* target, size_t size, const MappedFile* file = nullptr) {
  constexpr size_t kChunk = size_t{8} << 20;
  while (size != 0) {
    const zip_int64_t count = zip_fread(entry.get(), target, std::min(size, kChunk));
    if (count <= 0)
      fail(Fault::Input, "is damaged: {}", count < 0 ? zip_file_strerror(entry.get()) : "it ends early");
    target += count;
    size -= count;
    if (file != nullptr && size != 0) file->evict(file->bytes().data(), file->bytes().size());
  }
}

std::optional<Tensor> read_entry(zip_t* archive, const zip_stat_t& status, size_t archive_size,
                                 const std::string& name, const NpzFilter& wanted, const MappedFile* file) {
  constexpr uint64_t kGreatestDeflateRatio = 1032;
  const bool stored = status.comp_method == ZIP_CM_STORE;
  if (!stored && status.comp_method != ZIP_CM_DEFLATE)
    fail(Fault::Input, "is compressed in a way that NumPy never uses");
  if (status.comp_size > archive_size ||
      status.size > status.comp_size * (stored ? 1 : kGreatestDeflateRatio)) {
    fail(Fault::Input, "claims {} bytes, which is more than the file can hold", status.size);
  }
  const Entry entry(zip_fopen_index(archive, status.index, 0), zip_fclose);
  if (!entry) fail(Fault::Input, "cannot be unpacked: {}", zip_strerror(archive));

  std::vector<std::byte> start(std::min<size_t>(status.size, kLongestNpyHeader));
  read_exactly(entry, start.data(), start.size());
  const NpyHeader header = read_npy_header(start, status.size);
  if (header.data_offset + header.data_bytes != status.size)
    fail(Fault::Input, "holds more than its header says");
  if (wanted && !wanted(name, header.type, header.data_bytes)) return std::nullopt;

  const auto block = std::make_shared<Block>(status.size);
  std::ranges::copy(start, block->data());
  read_exactly(entry, block->data() + start.size(), status.size - start.size(), file);
  std::byte beyond{};  // the checksum is compared on reaching the end
  if (zip_fread(entry.get(), &beyond, 1) != 0) fail(Fault::Input, "is damaged: its checksum is wrong");
  return read_npy({block->data(), block->size()}, block);
}

// Lets libzip write a new archive to an OutputFile.
struct Destination {
  OutputFile& file;
  std::exception_ptr failure;

  zip_int64_t obey(void* data, zip_uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        file.write({static_cast<const char*>(data), size});
        return size;
      case ZIP_SOURCE_TELL_WRITE:
        return file.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
        file.seek(seek->offset, seek->whence);
        return 0;
      }
      case ZIP_SOURCE_ERROR:
        std::ranges::copy(std::array{ZIP_ER_WRITE, 0}, static_cast<int*>(data));
        return 2 * sizeof(int);
      default:
        return 0;
    }
  }

  static zip_int64_t call(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& destination = *static_cast<Destination*>(self);
    try {
      return destination.obey(data, size, command);
    } catch (...) {
      destination.failure = std::current_exception();
      return -1;
    }
  }
};

zip_buffer_fragment_t fragment(std::string_view bytes) {
  return {reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()};
}

bool add_entry(zip_t* archive, const std::string& name, const NpyParts& parts) {
  constexpr zip_uint16_t kFirstOfJanuary1980 = 1 << 5 | 1;
  const std::array fragments = {fragment(parts.header), fragment(parts.data())};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  const zip_int64_t index =
      zip_file_add(archive, (name + std::string(kSuffix)).c_str(), source, ZIP_FL_OVERWRITE);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0) == 0;
}

}  // namespace

bool is_npz(Bytes bytes) {
  return as_text(bytes).starts_with("PK\3\4") || as_text(bytes).starts_with("PK\5\6");
}

NamedTensors read_npz(Bytes bytes, const NpzFilter& wanted, const MappedFile* file) {
  const Archive archive = open_archive(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
                                       ZIP_RDONLY, Fault::Input);
  NamedTensors arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive.get(), index, 0, &status) != 0)
      fail(Fault::Input, "{}", zip_strerror(archive.get()));
    std::string name = status.name;
    if (!name.ends_with(kSuffix)) fail(Fault::Input, "is a zip file but not an npz: it holds \"{}\"", name);
    name.resize(name.size() - kSuffix.size());
    const auto tensor =
        with_context([&] { return format("array \"{}\"", name); },
                     [&] { return read_entry(archive.get(), status, bytes.size(), name, wanted, file); });
    if (tensor) arrays.push_back({name, *tensor});
  }
  return arrays;
}

void write_npz(OutputFile& file, const NamedTensors& arrays) {
  std::vector<NpyParts> parts;
  for (const NamedTensor& array : arrays) parts.push_back(encode_npy(array.tensor));

  Destination destination{file};
  Archive archive = open_archive(zip_source_function_create(Destination::call, &destination, nullptr),
                                 ZIP_TRUNCATE, Fault::Run);
  bool written = zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) == 0;
  for (size_t i = 0; i < arrays.size(); ++i)
    written = written && add_entry(archive.get(), arrays[i].name, parts[i]);
  if (written && zip_close(archive.get()) == 0) {
    std::ignore = archive.release();  // closing has freed it
    return;
  }
  if (destination.failure) std::rethrow_exception(destination.failure);
  fail(Fault::Run, "cannot write {}: {}", file.path(), zip_strerror(archive.get()));
}

}  // namespace onnxrun::toolkit
