#include "toolkit/system/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "core/error.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

std::mutex unfinished_mutex;
std::set<std::string> unfinished;

std::string temporary_name(const std::string& path) {
  const std::string folder = folder_of(path);
  return format("{}.onnxrun-{:016x}.part", folder, std::hash<std::string>()(path.substr(folder.size())));
}

// A link to a descriptor that is open already, whose owner would not see a new file.
bool names_descriptor(const std::string& path) {
  return path.starts_with("/dev/fd/") || path.starts_with("/proc/") || path == "/dev/stderr";
}

// Whether this process alone now writes the file that `name` leads to. Some file systems have no locks.
bool take_ownership(int descriptor, const std::string& name) {
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && lstat(name.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_nlink == 1;
}

}  // namespace

void fail_to_write(const std::string& name) {
  const int code = errno;
  const std::string message = format("cannot write {}: {}", name, std::strerror(code));
  if (code == ENOSPC || code == EDQUOT) throw DiskFull(Fault::Run, message);
  if (code == EPIPE) throw PipeClosed(Fault::Run, message);
  throw Error(Fault::Run, message);
}

void write_all(int descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      fail_to_write(name);
    }
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (path_ == "-" || path_ == "/dev/stdout") {
    descriptor_ = dup(STDOUT_FILENO);
  } else if (exists && (!S_ISREG(existing.st_mode) || names_descriptor(path_))) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (exists ? access(path_.c_str(), W_OK) == 0 : errno != ELOOP) {
    open_temporary();
    if (exists) fchmod(descriptor_, existing.st_mode & 0777);
  }
  if (descriptor_ < 0) fail_to_write(path_);
}

void OutputFile::open_temporary() {
  destination_ = link_target(path_);
  const std::string name = temporary_name(destination_);
  const std::scoped_lock lock(unfinished_mutex);
  const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_to_write(path_);
  if (!take_ownership(descriptor, name) || ftruncate(descriptor, 0) != 0) {
    close(descriptor);
    fail(Fault::Run, "cannot write {}: something else is writing it", path_);
  }
  descriptor_ = descriptor;
  temporary_ = name;
  unfinished.insert(name);
}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : path_(std::move(other.path_)),
      destination_(std::move(other.destination_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) {
    const std::scoped_lock lock(unfinished_mutex);
    unlink(temporary_.c_str());
    unfinished.erase(temporary_);
  }
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t OutputFile::seek(int64_t offset, int whence) {
  const int64_t position = lseek(descriptor_, offset, whence);
  if (position < 0) fail_to_write(path_);
  return position;
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  // A network file system reports a full disk on closing. The lock stays with the first descriptor.
  const int copy = dup(descriptor_);
  if (copy >= 0 && close(copy) != 0) fail_to_write(path_);
  const std::scoped_lock lock(unfinished_mutex);
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to_write(path_);
  unfinished.erase(std::exchange(temporary_, {}));
}

void OutputFile::abandon_all() {
  unfinished_mutex.lock();
  for (const std::string& name : unfinished) unlink(name.c_str());
}

}  // namespace onnxrun::toolkit
