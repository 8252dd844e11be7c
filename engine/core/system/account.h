// The memory that one session holds, and its limit.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace onnxrun {

// Every Block charges the account that its thread has entered, before it takes any memory. Thread-safe.
class Account {
 public:
  explicit Account(size_t limit);

  // Fails, having charged nothing, if the limit would be passed.
  void charge(size_t bytes);
  void refund(size_t bytes) { used_ -= bytes; }

  size_t used() const { return used_; }
  bool allows(size_t bytes) const { return bytes <= allowance_; }

  // The limit that would allow this much, along with the program itself.
  static size_t limit_for(size_t bytes);
  [[noreturn]] void refuse(size_t needed_bytes) const;

  // Null outside any scope.
  static const std::shared_ptr<Account>& current();

  // Enters an account, or with null leaves the current one, for as long as this lives.
  class Scope {
   public:
    explicit Scope(const std::shared_ptr<Account>& account);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const std::shared_ptr<Account>* previous_;
  };

 private:
  const size_t limit_;
  const size_t allowance_;
  std::atomic<size_t> used_ = 0;
};

// Charges the current account, for as long as this lives, with memory that is not a Block of its own.
class Charge {
 public:
  explicit Charge(size_t bytes);
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge();

 private:
  std::shared_ptr<Account> account_;
  size_t bytes_;
};

// The setting that a refusal gives as its Cure.
inline constexpr const char* kMemoryLimit = "memory_limit";

}  // namespace onnxrun
