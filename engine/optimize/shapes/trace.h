// How the sizes of a compiled graph follow from its inputs, and what its compilation has assumed of them.
// Replaying it on other inputs either gives their sizes or shows that they need a compilation of their own.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "optimize/shapes/dim.h"

namespace onnxrun {

// Not thread-safe. Its slots hold the samples until the first replay.
class Trace {
 public:
  // Fills in slots from the inputs and from earlier slots. Gives false if an assumption does not hold.
  using Step = std::function<bool(Trace&, const Tensors& inputs)>;

  enum class Relation { Product, Quotient, Equal, AtLeast };
  enum class Outcome { Holds, OtherInputs, Diverged };

  Trace() = default;
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // Recording. The first step checks the inputs' types.

  Dim add_size(int64_t sample);
  Slot add_tensor(Tensor sample);
  Slot next_size_slot() const { return static_cast<Slot>(sizes_.size()); }
  void record(Step step) { steps_.push_back(std::move(step)); }

  // Computes a product or an exact quotient, whose sample is `result`, or assumes a comparison.
  Dim relate(Relation relation, const Dim& a, const Dim& b, int64_t result = 0);
  // Assumes that a constant that follows from sizes is always its sample.
  void pin(const Value& constant);
  Dims dims(const Value& value);

  // The inputs whose elements the steps read.
  std::vector<size_t> read_inputs;
  // Of the large constants that follow from the present sizes.
  size_t folded_bytes = 0;

  // Replaying.

  Outcome replay(const Tensors& inputs);

  int64_t operator[](const Dim& dim) const { return dim.varies() ? sizes_[dim.slot()] : dim.sample(); }
  Tensor& tensor(Slot slot) { return tensors_[slot]; }
  // Gives `size` to a dim whose slot is `first_new` or later, and compares it with any other.
  bool settle(const Dim& dim, int64_t size, Slot first_new);
  // Gives the value its present shape and constant. Returns whether that changes it.
  bool update(Value& value) const;

 private:
  std::vector<Step> steps_;
  Ints sizes_;
  Tensors tensors_;
  std::map<std::tuple<Relation, Slot, int64_t, Slot, int64_t>, Dim> relations_;
};

}  // namespace onnxrun
