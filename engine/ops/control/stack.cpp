#include "ops/control/stack.h"

#include <algorithm>

#include "kernels/copy/strided_copy.h"
#include "ops/shape/rearrange.h"

namespace onnxrun {

void Stacks::push(std::span<const Tensor> rows) {
  if (height_ == 0) {
    for (const Tensor& row : rows) {
      require(row.kind() == Kind::Tensor, "scan output {} must be a tensor, but is {}", stacks_.size(),
              row.type());
      stacks_.push_back({row.type(), nullptr});
    }
  }
  if (height_ == capacity_) grow();
  for (size_t index = 0; index < rows.size(); ++index) {
    const Tensor& row = rows[index];
    const Stack& stack = stacks_[index];
    if (row.type() != stack.row) {
      fail(Fault::Run, "scan output {} is {} in trip {}, but was {} before", index, row.type(), height_,
           stack.row);
    }
    kernels::copy_bytes(row.data(), stack.block->data() + height_ * row.bytes(), row.bytes());
  }
  ++height_;
}

void Stacks::grow() {
  const int64_t capacity = std::max<int64_t>(2 * capacity_, 1);
  for (Stack& stack : stacks_) {
    auto larger =
        with_context([&] { return format("the scan outputs of {} trips", height_ + 1); },
                     [&] { return std::make_shared<Block>(checked_mul(capacity, stack.row.bytes())); });
    if (stack.block) kernels::copy_bytes(stack.block->data(), larger->data(), height_ * stack.row.bytes());
    stack.block = std::move(larger);
  }
  capacity_ = capacity;
}

Tensors Stacks::finish() const {
  Tensors tensors;
  for (const auto& [row, block] : stacks_) {
    tensors.emplace_back(TensorType{row.dtype, with_axis(row.shape, 0, height_)}, block->data(), block);
    element_count(tensors.back().shape());  // the new axis may exceed the limit on ranks
  }
  return tensors;
}

}  // namespace onnxrun
