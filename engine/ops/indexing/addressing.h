// Where indices point. Gathers and scatters differ in that alone, and share their loops.
#pragma once

#include <functional>
#include <span>

#include "core/system/threads.h"
#include "ops/op.h"

namespace onnxrun {

// The data is seen as a list of slices of equal length, and some of them are picked.
struct Addressing {
  int64_t count = 0;  // of picks
  int64_t width = 1;  // elements in a slice

  // Gives the slice for each pick from `first` on, having checked it. Never called with no picks.
  std::function<void(const Buffers& io, int64_t first, std::span<int64_t> slices)> locate;

  // Calls `use(first, slices)` for the picks in `range`, a few at a time and in order.
  void for_each_batch(const Buffers& io, Range range, Callback<int64_t, std::span<const int64_t>> use) const;
};

// Reads an int32 or int64 input.
class IndexInput {
 public:
  IndexInput(const OpContext& op, size_t input);

  int64_t operator()(const Buffers& io, int64_t at) const {
    return wide_ ? io.in<int64_t>(input_)[at] : io.in<int32_t>(input_)[at];
  }

  // As a position along an axis of that size, where negative ones count from the end.
  int64_t within(const Buffers& io, int64_t at, int64_t size) const {
    const int64_t index = (*this)(io, at);
    if (index < -size || index >= size) [[unlikely]] {
      fail(Fault::Run, "the index {} is out of range for an axis of size {}", index, size);
    }
    return index < 0 ? index + size : index;
  }
  // The same for those from `first` on.
  void within(const Buffers& io, int64_t first, int64_t size, std::span<int64_t> positions) const;

 private:
  size_t input_;
  bool wide_;
};

// These take the data from input 0 and the indices from input 1.

// Each index replaces its own coordinate along `axis`.
Addressing address_elements(const OpContext& op, int64_t axis);

// The last axis of the indices holds coordinates. `picked` is set to the shape of all the picks together.
Addressing address_by_coordinates(const OpContext& op, int64_t batch_axes, Shape& picked);

// Finishes an operator whose output is the picks from input 0.
void run_gather(OpContext& op, std::string name, Addressing addressing);

}  // namespace onnxrun
