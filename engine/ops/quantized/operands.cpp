#include "ops/quantized/operands.h"

#include <array>

namespace onnxrun {

ByteOperand::ByteOperand(const OpContext& op, size_t index)
    : index_(index), is_signed_(op.dtype(index) == DataType::Int8) {
  if (!Types<int8_t, uint8_t>::has(op.dtype(index))) refuse_type(op.dtype(index));
  if (!op.has_input(index + 2)) return;
  require(op.dtype(index + 2) == op.dtype(index), "an operand is {}, but its zero point is {}",
          op.dtype(index), op.dtype(index + 2));
  zero_point_step_ = op.count(index + 2) == 1 ? 0 : 1;
}

kernels::ByteMatrix ByteOperand::matrix(const Buffers& io, int64_t first, int64_t first_zero_point) const {
  const auto* zero_points = io.in<uint8_t>(index_ + 2);
  return {io.in<uint8_t>(index_) + first, is_signed_,
          zero_points != nullptr ? zero_points + first_zero_point * zero_point_step_ : nullptr,
          zero_point_step_};
}

std::function<const int16_t*(const Buffers&)> ByteOperand::widened(OpContext& op, int64_t size,
                                                                   int64_t& scratch_bytes,
                                                                   const Widen& widen) const {
  const bool has_zero_points = op.has_input(index_ + 2);
  if (!op.is_constant(index_) || (has_zero_points && !op.is_constant(index_ + 2))) {
    const int64_t offset = scratch_bytes;
    scratch_bytes = checked_add(offset, round_up(checked_mul(size, sizeof(int16_t)), kAlignment));
    return [*this, offset, widen](const Buffers& io) {
      auto* memory = reinterpret_cast<int16_t*>(io.scratch + offset);
      widen(*this, io, memory);
      return memory;
    };
  }

  Tensor zero_points = has_zero_points ? op.value(index_ + 2) : Tensor::zeros(op.dtype(index_), {});
  const std::string form =
      format("{} input {}, {} less {} {}", op.node().op, index_, op.type(index_), zero_points.shape(),
             std::string_view(zero_points.data<char>(), zero_points.count()));
  const auto packed = op.packed<Tensor>(index_, form, [&](Tensor weights) {
    std::array<std::byte*, 4> inputs{};
    inputs[index_] = weights.mutable_data();
    inputs[index_ + 2] = zero_points.mutable_data();
    Tensor result = Tensor::uninitialized(DataType::Int16, {size});
    widen(*this, {.inputs = inputs}, result.mutable_data<int16_t>());
    return result;
  });
  return [packed](const Buffers&) { return packed->data<int16_t>(); };
}

void for_each_product(int64_t count, Callback<int64_t, int> task) {
  if (count >= int64_t{2} * thread_count()) {
    parallel_for(count, task);
    return;
  }
  for (int64_t index = 0; index < count; ++index) task(index, 0);
}

Attributes passed_on_attributes(OpContext& op) {
  for (const Attribute& attribute : op.node().attributes) op.ignore(attribute.name);
  return op.node().attributes;
}

ValueId requantize(Expansion& e, ValueId sums, ValueId unit, ValueId scale, ValueId zero_point) {
  const ValueId factor = e("Div", {unit, e.cast(scale, DataType::Float32)});
  const ValueId steps = e("Mul", {e.cast(sums, DataType::Float32), factor});
  return e("QuantizeLinear", {steps, e.scalar(1, DataType::Float32), zero_point});
}

}  // namespace onnxrun
