#include "ops/sampling/interpolation.h"

#include <cmath>

#include "ops/expansion.h"

namespace onnxrun {

void interpolate_in_float64(OpContext& op, bool round) {
  const DataType dtype = op.dtype(0);
  if (!is_integer(dtype) && dtype != DataType::Bool) refuse_type(dtype);
  Expansion e(op);
  ValueIds inputs{e.cast(e.input(0), DataType::Float64)};
  for (size_t index = 1; index < op.input_count(); ++index) inputs.push_back(e.input(index));
  ValueId result = e(op.node().op, inputs, op.node().attributes, op.opset());
  if (round) result = e("Round", {result});
  if (is_integer(dtype)) {
    const bool is_signed = is_signed_integer(dtype);
    const double limit = std::ldexp(1.0, static_cast<int>(bits_of(dtype)) - (is_signed ? 1 : 0));
    result = e("Clip", {result, e.scalar(is_signed ? -limit : 0, DataType::Float64),
                        e.scalar(std::floor(std::nextafter(limit, 0)), DataType::Float64)});
  }
  e.finish({e.cast(result, dtype)});
}

}  // namespace onnxrun
