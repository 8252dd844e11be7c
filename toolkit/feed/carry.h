// Hands one item's outputs to the next as inputs.
#pragma once

#include "toolkit/feed/options.h"
#include "toolkit/feed/ports.h"

namespace onnxrun::toolkit {

class Carry {
 public:
  explicit Carry(const FeedOptions& options) : links_(options.carried) {}

  // The next item starts as the first did.
  void restart() { state_.clear(); }

  void give(NamedTensors& inputs) const {
    for (const NamedTensor& carried : state_) {
      std::erase_if(inputs, [&](const NamedTensor& input) { return input.name == carried.name; });
      inputs.push_back(carried);
    }
  }

  void take(const NamedTensors& results) {
    state_.clear();
    for (const auto& [input, output] : links_) state_.push_back({input, result_named(results, output)});
  }

 private:
  std::map<std::string, std::string> links_;
  NamedTensors state_;
};

}  // namespace onnxrun::toolkit
