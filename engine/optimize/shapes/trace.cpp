#include "optimize/shapes/trace.h"

namespace onnxrun {

Dim Trace::add_size(int64_t sample) {
  sizes_.push_back(sample);
  return {sample, next_size_slot() - 1, *this};
}

Slot Trace::add_tensor(Tensor sample) {
  tensors_.push_back(std::move(sample));
  return static_cast<Slot>(tensors_.size() - 1);
}

Dim Trace::relate(Relation relation, const Dim& a, const Dim& b, int64_t result) {
  const auto [entry, is_new] = relations_.try_emplace({relation, a.slot(), a.sample(), b.slot(), b.sample()});
  if (!is_new) return entry->second;
  if (relation == Relation::Product || relation == Relation::Quotient) entry->second = add_size(result);

  record([relation, a, b, slot = entry->second.slot()](Trace& trace, const Tensors&) {
    const int64_t left = trace[a];
    const int64_t right = trace[b];
    switch (relation) {
      case Relation::Product:
        return !__builtin_mul_overflow(left, right, &trace.sizes_[slot]);
      case Relation::Quotient:
        if (right <= 0) return false;
        trace.sizes_[slot] = left / right;
        return left % right == 0;
      case Relation::Equal:
        return left == right;
      default:
        return left >= right;
    }
  });
  return entry->second;
}

void Trace::pin(const Value& constant) {
  if (constant.slot == kFixed) return;
  record([slot = constant.slot, sample = *constant.constant](Trace& trace, const Tensors&) {
    return trace.tensor(slot) == sample;
  });
}

Dims Trace::dims(const Value& value) {
  const Shape& shape = value.type->shape;
  Dims result(shape.begin(), shape.end());
  for (size_t axis = 0; axis < value.axis_slots.size(); ++axis) {
    if (value.axis_slots[axis] != kFixed) result[axis] = {shape[axis], value.axis_slots[axis], *this};
  }
  return result;
}

Trace::Outcome Trace::replay(const Tensors& inputs) {
  for (const Step& step : steps_) {
    try {
      if (!step(*this, inputs)) return &step == steps_.data() ? Outcome::OtherInputs : Outcome::Diverged;
    } catch (const Error& error) {
      // Compiling for these inputs meets the same fault, and names the right node.
      if (error.cure().setting.empty()) return Outcome::Diverged;
      throw;
    }
  }
  return Outcome::Holds;
}

bool Trace::settle(const Dim& dim, int64_t size, Slot first_new) {
  if (dim.slot() >= first_new) sizes_[dim.slot()] = size;
  return (*this)[dim] == size;
}

bool Trace::update(Value& value) const {
  bool changed = false;
  for (size_t axis = 0; axis < value.axis_slots.size(); ++axis) {
    const Slot slot = value.axis_slots[axis];
    if (slot == kFixed || value.type->shape[axis] == sizes_[slot]) continue;
    value.type->shape[axis] = sizes_[slot];
    changed = true;
  }
  if (value.slot == kFixed) return changed;
  const Tensor& present = tensors_[value.slot];
  if (!changed && value.constant && value.constant->storage() == present.storage() &&
      value.constant->data() == present.data()) {
    return false;
  }
  value.constant = present;
  return true;
}

}  // namespace onnxrun
