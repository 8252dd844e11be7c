// Memory that tensors point into.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace onnxrun {

inline constexpr size_t kAlignment = 64;

class Account;

class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  // Says that these bytes will not be read soon. A mapped file drops the pages, and reads them again if
  // asked.
  virtual void evict(const std::byte* /*data*/, size_t /*size*/) const {}
};

// Uninitialised memory at a multiple of kAlignment. Large blocks come straight from the kernel, in huge pages
// where it has them, and go straight back. The calling thread's Account is charged for it.
class Block final : public Storage {
 public:
  explicit Block(size_t size);
  ~Block() override;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_;
  std::shared_ptr<Account> account_;
};

// "1.5 GiB"
std::string format_bytes(size_t bytes);

}  // namespace onnxrun
