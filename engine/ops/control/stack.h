// The scan outputs of a Loop or Scan: one more row of each with every trip.
#pragma once

#include <span>

#include "core/tensor.h"

namespace onnxrun {

class Stacks {
 public:
  int64_t height() const { return height_; }

  // Copies one row onto each stack. Their types may not change from trip to trip.
  void push(std::span<const Tensor> rows);

  // Each stack as one tensor, with the trips along a new first axis. There must have been a trip.
  Tensors finish() const;

 private:
  struct Stack {
    TensorType row;
    std::shared_ptr<Block> block;
  };

  void grow();

  std::vector<Stack> stacks_;
  int64_t height_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace onnxrun
