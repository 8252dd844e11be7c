// Guesses where the sizes in an operator's answer come from, by finding them among its operands. A guess is
// checked on every replay, so a wrong one costs a compilation and never a result.
#pragma once

#include "optimize/shapes/trace.h"

namespace onnxrun {

// What an operator's function has read of one input.
struct Operand {
  Dims axes;
  std::optional<Dims> elements;  // of a short list of integers
  bool is_opaque = false;        // other elements, which vary
};

class Guesser {
 public:
  // A cautious one assumes less, for graphs whose earlier guesses have failed.
  Guesser(std::vector<Operand> operands, Trace& trace, bool is_cautious)
      : operands_(std::move(operands)), trace_(trace), is_cautious_(is_cautious) {}

  // Each size that these cannot explain gets a new slot.
  Dims axes(const Shape& shape) const;
  Dims computed_elements(const Ints& values) const;
  Dim varying_size(int64_t size) const;

  // A varying axis or element of an operand that has this size.
  std::optional<Dim> find_varying(int64_t size) const;

 private:
  std::optional<Dim> find_in_place(const Shape& shape, int64_t axis) const;
  bool explains_all_change(const std::vector<std::optional<Dim>>& found) const;

  std::vector<Operand> operands_;
  Trace& trace_;
  bool is_cautious_;
};

}  // namespace onnxrun
