#include "core/system/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "core/system/machine.h"

namespace onnxrun {
namespace {

[[noreturn]] void fail_to_read(Fault fault) {
  const int code = errno;
  fail(code == ENOMEM ? Fault::Run : fault, "cannot be read: {}", std::generic_category().message(code));
}

std::string read_to_end(int descriptor, Fault fault) {
  const size_t limit = available_memory() / 4;  // a growing string briefly takes three times its size
  std::string contents;
  std::array<char, 1 << 16> chunk;
  while (true) {
    const ssize_t count = read(descriptor, chunk.data(), chunk.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) fail_to_read(fault);
    if (count > 0) contents.append(chunk.data(), count);
    if (contents.size() > limit) {
      fail(fault, "is a stream of more than {}; save it to a file first", format_bytes(limit));
    }
  }
}

}  // namespace

MappedFile::MappedFile(int descriptor, Fault fault) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_to_read(fault);
  if (S_ISDIR(status.st_mode)) fail(fault, "is a folder, not a file");
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) fail(fault, "is a device, not a file");

  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start != MAP_FAILED) {
      bytes_ = {static_cast<const std::byte*>(start), static_cast<size_t>(status.st_size)};
      mapped_ = true;
      return;
    }
    if (errno != ENODEV) fail_to_read(fault);
  }
  contents_ = read_to_end(descriptor, fault);
  bytes_ = as_bytes(contents_);
}

MappedFile::~MappedFile() {
  if (mapped_) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::evict(const std::byte* data, size_t size) const {
  if (!mapped_) return;
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t offset = data - bytes_.data();
  const size_t begin = (offset + page - 1) / page * page;
  const size_t end = std::min(offset + size, bytes_.size()) / page * page;
  if (begin < end) madvise(const_cast<std::byte*>(bytes_.data()) + begin, end - begin, MADV_DONTNEED);
}

std::shared_ptr<const MappedFile> map_file(const std::string& path, Fault fault) {
  struct OpenFile {
    int descriptor;
    ~OpenFile() {
      if (descriptor >= 0) close(descriptor);
    }
  };
  const OpenFile file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (file.descriptor < 0) fail_to_read(fault);
  return std::make_shared<MappedFile>(file.descriptor, fault);
}

}  // namespace onnxrun
