#include "core/system/fork_safe.h"

#include <pthread.h>

#include <mutex>
#include <set>
#include <utility>

namespace onnxrun {
namespace {

std::mutex mutex;

std::set<ForkSafe*>& living() {
  static auto& all = *new std::set<ForkSafe*>;  // never destroyed: a session may outlive this file's statics
  return all;
}

}  // namespace

ForkSafe::ForkSafe(std::function<std::shared_ptr<void>()> make)
    : make_(std::move(make)), slot_(std::make_unique<Slot>(make_())) {
  [[maybe_unused]] static const int kHandlers =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, renew_those_in_use);
  const std::scoped_lock lock(mutex);
  living().insert(this);
}

ForkSafe::~ForkSafe() {
  const std::scoped_lock lock(mutex);
  living().erase(this);
}

void ForkSafe::renew_those_in_use() {
  for (ForkSafe* one : living()) {
    if (one->slot_->users == 0) continue;
    [[maybe_unused]] const Slot* abandoned = one->slot_.release();
    one->slot_ = std::make_unique<Slot>(one->make_());
  }
  mutex.unlock();
}

}  // namespace onnxrun
