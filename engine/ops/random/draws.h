// What makes a random node give new numbers each time it runs, and yet the same ones in every run of the
// model.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace onnxrun {

struct Node;

// While this lives, it counts how often each random node has run on the calling thread.
class DrawCounts {
 public:
  DrawCounts();
  DrawCounts(const DrawCounts&) = delete;
  DrawCounts& operator=(const DrawCounts&) = delete;
  ~DrawCounts();

 private:
  friend class Seeds;

  DrawCounts* previous_;
  std::unordered_map<uint64_t, uint64_t> counts_;
};

// The seeds of one node's draws.
class Seeds {
 public:
  // The first follows from the node's name, so that nodes differ from each other.
  explicit Seeds(const Node& node);
  Seeds(const Node& node, uint64_t first) : Seeds(node) { first_ = first; }

  // For the kernel to call once, before it shares out its work.
  uint64_t next() const;

 private:
  uint64_t name_ = 0;
  uint64_t first_ = 0;
};

// SplitMix64's finaliser, which keeps 0 as it is.
constexpr uint64_t scramble(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

}  // namespace onnxrun
