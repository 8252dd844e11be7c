// How long the strings behind Texts live.
#pragma once

#include <memory>

namespace onnxrun {

// Equal strings are kept once, for as long as any store holds them, so equal Texts have equal bits. A Text is
// held by the store that is current on its thread when it is made, or for ever if there is none. A string
// tensor keeps alive the store that was current when it was allocated, and a store keeps its parent.
class TextStore;

std::shared_ptr<TextStore> make_text_store(std::shared_ptr<TextStore> parent = nullptr);
std::shared_ptr<TextStore> current_text_store();

// The current store's oldest ancestor: the model's, for Texts that a kernel keeps from run to run.
std::shared_ptr<TextStore> lasting_text_store();

// Makes `store` the calling thread's for as long as this lives.
class TextScope {
 public:
  explicit TextScope(std::shared_ptr<TextStore> store = make_text_store());
  TextScope(const TextScope&) = delete;
  TextScope& operator=(const TextScope&) = delete;
  ~TextScope();

 private:
  std::shared_ptr<TextStore> store_;
  TextStore* previous_;
};

}  // namespace onnxrun
