#include "core/system/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "core/error.h"
#include "core/system/account.h"
#include "core/system/machine.h"

namespace onnxrun {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

#ifdef ONNXRUN_CHECKED
constexpr size_t kSmallestMapping = SIZE_MAX;  // AddressSanitizer guards the heap alone
#else
constexpr size_t kSmallestMapping = size_t{128} << 10;
#endif

size_t padding_to(size_t multiple, size_t size) { return (multiple - size % multiple) % multiple; }

std::byte* map_pages(size_t size) {
  const size_t slack = size >= kHugePage ? kHugePage : 0;
  size += padding_to(sysconf(_SC_PAGESIZE), size);
  void* mapping = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* data = static_cast<std::byte*>(mapping);
  if (slack == 0) return data;

  const size_t skipped = padding_to(kHugePage, reinterpret_cast<uintptr_t>(data));
  if (skipped != 0) munmap(data, skipped);
  munmap(data + skipped + size, slack - skipped);
  madvise(data + skipped, size, MADV_HUGEPAGE);
  return data + skipped;
}

std::byte* allocate_on_heap(size_t size) {
  void* data = nullptr;
  return posix_memalign(&data, kAlignment, size == 0 ? 1 : size) == 0 ? static_cast<std::byte*>(data)
                                                                      : nullptr;
}

}  // namespace

Block::Block(size_t size) : size_(size), account_(Account::current()) {
  if (account_) account_->charge(size);
  // The kernel would promise more than it has, and kill the process on first touch.
  if (size < kHugePage || size <= available_memory()) {
    data_ = size >= kSmallestMapping ? map_pages(size) : allocate_on_heap(size);
  }
  if (data_ != nullptr) return;
  if (account_) account_->refund(size);
  fail(Fault::Run, "out of memory: cannot allocate {}", format_bytes(size));
}

Block::~Block() {
  if (account_) account_->refund(size_);
  if (size_ >= kSmallestMapping) {
    munmap(data_, size_);
  } else {
    std::free(data_);
  }
}

std::string format_bytes(size_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  constexpr size_t kKibibyte = 1024;
  if (bytes < kKibibyte) return format("{} B", bytes);
  size_t unit = 0;
  for (; bytes >= kKibibyte * kKibibyte; bytes /= kKibibyte) ++unit;
  return format("{:.1f} {}", static_cast<double>(bytes) / kKibibyte, kUnits[unit]);
}

}  // namespace onnxrun
