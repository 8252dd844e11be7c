// Narrow undoes Trait::WidensHalves for one output: float32 is cast back, and any other type stays.
#include "ops/expansion.h"

namespace onnxrun {
namespace {

void narrow(OpContext& op) {
  const DataType to = data_type_from_onnx(op.attribute<int64_t>("to"));
  Expansion e(op);
  const bool is_wide = op.kind(0) == Kind::Tensor && op.dtype(0) == DataType::Float32;
  e.finish({is_wide ? e.cast(e.input(0), to) : e.input(0)});
}

const OperatorRows kRows{{"Narrow", 1, 1, narrow, Internal}};

}  // namespace
}  // namespace onnxrun
