// Joining matrices side by side, in one parallel loop however many there are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/shape.h"

namespace onnxrun::kernels {

class Concatenation {
 public:
  // `widths` has the bytes in a row of each part.
  Concatenation(int64_t rows, const Ints& widths);

  // Where each part begins within a row of the target, in bytes.
  std::span<const int64_t> offsets() const { return std::span(edges_).first(edges_.size() - 1); }

  // A part that already lies at its place in the target is left alone.
  void operator()(std::span<const std::byte* const> parts, std::byte* target) const;

 private:
  void copy_tile(std::span<const std::byte* const> parts, std::byte* target, Range rows, Range bytes) const;

  int64_t rows_;
  Ints edges_{0};
};

}  // namespace onnxrun::kernels
