// A size that may change from call to call. It has the value of the call being compiled, its sample, and
// whatever is concluded from that value is recorded in a Trace, to be checked for other calls.
//
// An axis that varies is never 0 or 1, so samples alone tell what is empty and what is broadcast.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace onnxrun {

class Trace;

class Dim {
 public:
  Dim(int64_t size = 0) : sample_(size) {}
  Dim(int64_t sample, Slot slot, Trace& trace) : sample_(sample), slot_(slot), trace_(&trace) {}

  int64_t sample() const { return sample_; }
  Slot slot() const { return slot_; }
  bool varies() const { return slot_ != kFixed; }

  // The sample, at the price of compiling again for any other size.
  int64_t pinned() const;

  friend Dim operator*(const Dim& a, const Dim& b);
  // Nothing unless `b` divides `a`.
  friend std::optional<Dim> exact_quotient(const Dim& a, const Dim& b);
  // A yes holds on every call. A no may not, so act on a yes alone.
  friend bool alike(const Dim& a, const Dim& b);

 private:
  int64_t sample_;
  Slot slot_ = kFixed;
  Trace* trace_ = nullptr;
};

using Dims = std::vector<Dim>;

bool alike(const Dims& a, const Dims& b);
Shape samples(const Dims& dims);
Shape pinned(const Dims& dims);
Dims permute(const Dims& dims, const Ints& order);

// A value of this type, which is not a constant.
Value value_of(DataType dtype, const Dims& dims);

}  // namespace onnxrun
