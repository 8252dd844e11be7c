// State that several threads change, and that the child of a fork must still be able to use.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

namespace onnxrun {

// If the process forks while the object is in use, the child would find it half changed, with locks that no
// thread will release. The child then abandons it and has `make` make another.
class ForkSafe {
  struct Slot {
    std::shared_ptr<void> object;
    std::atomic<int> users = 0;
  };

 public:
  explicit ForkSafe(std::function<std::shared_ptr<void>()> make);
  ForkSafe(const ForkSafe&) = delete;
  ForkSafe& operator=(const ForkSafe&) = delete;
  ~ForkSafe();

  template <class T>
  class Use {
   public:
    explicit Use(ForkSafe& owner) : slot_(*owner.slot_) { ++slot_.users; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { --slot_.users; }

    T* operator->() const { return static_cast<T*>(slot_.object.get()); }

   private:
    Slot& slot_;
  };

 private:
  static void renew_those_in_use();

  std::function<std::shared_ptr<void>()> make_;
  std::unique_ptr<Slot> slot_;
};

}  // namespace onnxrun
