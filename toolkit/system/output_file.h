// A file that appears whole or not at all.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "onnxrun_types.h"

namespace onnxrun::toolkit {

// Failures after which no other write is worth trying.
struct DiskFull : Error {
  using Error::Error;
};
struct PipeClosed : Error {
  using Error::Error;
};

// With the cause that errno holds.
[[noreturn]] void fail_to_write(const std::string& name);

// Writes all of `bytes` to an open file, which a failure calls `name`.
void write_all(int descriptor, std::string_view bytes, const std::string& name);

// Written under a hidden name beside `path`, and renamed by `commit`. The hidden name depends on `path`
// alone, so the next attempt reuses whatever a killed one left. "-" (standard output), devices and pipes are
// written directly. A symbolic link stays, and the file that it leads to is replaced.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }

  void write(std::string_view bytes) {
    write_all(descriptor_, bytes, path_ == "-" ? "standard output" : path_);
  }
  int64_t seek(int64_t offset, int whence);
  void commit();

  // For a process that is about to end: removes every file that is not committed, and lets no other begin.
  static void abandon_all();

 private:
  void open_temporary();

  std::string path_;
  std::string destination_;
  std::string temporary_;
  int descriptor_ = -1;
};

}  // namespace onnxrun::toolkit
