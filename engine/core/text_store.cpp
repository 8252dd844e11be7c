#include "core/text_store.h"

#include <pthread.h>

#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/dtype.h"
#include "core/system/thread_context.h"

namespace onnxrun {
namespace {

// Each string, and the number of stores that hold it.
using Holders = std::unordered_map<std::string, int64_t>;

std::mutex mutex;  // guards the table and every store

Holders& holders() {
  static Holders& table = *new Holders;  // never destroyed: a session may outlive this file's statics
  return table;
}

void unlock() { mutex.unlock(); }
[[maybe_unused]] const int kForkHandlers = pthread_atfork([] { mutex.lock(); }, unlock, unlock);

}  // namespace

class TextStore : public std::enable_shared_from_this<TextStore> {
 public:
  explicit TextStore(std::shared_ptr<TextStore> parent) : parent_(std::move(parent)) {}

  ~TextStore() {
    if (held_.empty()) return;
    const std::scoped_lock lock(mutex);
    for (Holders::value_type* entry : held_) {
      if (--entry->second == 0) holders().erase(holders().find(entry->first));
    }
  }

  // False if it is held already.
  bool hold(Holders::value_type& entry) { return held_.insert(&entry).second; }

  TextStore& root() { return parent_ ? parent_->root() : *this; }

 private:
  std::shared_ptr<TextStore> parent_;
  std::unordered_set<Holders::value_type*> held_;
};

Text::Text(std::string_view text) {
  if (text.empty()) return;
  std::string key(text);
  TextStore* store = thread_context().texts;
  const std::scoped_lock lock(mutex);
  Holders::value_type& entry = *holders().try_emplace(std::move(key)).first;
  if (store == nullptr || store->hold(entry)) ++entry.second;
  string_ = &entry.first;
}

std::shared_ptr<TextStore> make_text_store(std::shared_ptr<TextStore> parent) {
  return std::make_shared<TextStore>(std::move(parent));
}

std::shared_ptr<TextStore> current_text_store() {
  TextStore* store = thread_context().texts;
  return store != nullptr ? store->shared_from_this() : nullptr;
}

std::shared_ptr<TextStore> lasting_text_store() {
  TextStore* store = thread_context().texts;
  return store != nullptr ? store->root().shared_from_this() : nullptr;
}

TextScope::TextScope(std::shared_ptr<TextStore> store)
    : store_(std::move(store)), previous_(std::exchange(thread_context().texts, store_.get())) {}

TextScope::~TextScope() { thread_context().texts = previous_; }

}  // namespace onnxrun
