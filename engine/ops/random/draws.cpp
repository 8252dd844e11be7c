#include "ops/random/draws.h"

#include <utility>

#include "graph/graph.h"

namespace onnxrun {
namespace {

thread_local DrawCounts* current = nullptr;

}  // namespace

DrawCounts::DrawCounts() : previous_(std::exchange(current, this)) {}

DrawCounts::~DrawCounts() { current = previous_; }

Seeds::Seeds(const Node& node) {
  if (node.origins.empty()) return;
  for (const unsigned char letter : node.origins[0]) name_ = scramble(name_ + letter);
  first_ = name_;
}

uint64_t Seeds::next() const { return first_ ^ scramble(current != nullptr ? current->counts_[name_]++ : 0); }

}  // namespace onnxrun
