// Changing the element type.

#include "ops/elementwise/formula.h"
#include "ops/expansion.h"

namespace onnxrun::elementwise {
namespace {

DataType target_type(OpContext& op) {
  const Attribute::Value* to = op.node().attributes.find("to");
  if (op.opset() >= 6 || to == nullptr || !std::holds_alternative<std::string>(*to)) {
    return data_type_from_onnx(op.attribute<int64_t>("to"));
  }
  // The first opsets name the type. These are in the order of DataType.
  return data_type_from_onnx(1 +
                             op.choice("to", {"FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64",
                                              "STRING", "BOOL", "FLOAT16", "DOUBLE", "UINT32", "UINT64"}));
}

Term cast(Formula& f) {
  const auto rounding =
      static_cast<CastRules::Rounding>(f.op.choice("round_mode", {"up", "down", "nearest"}));
  return f.exact(0).cast(target_type(f.op), {f.op.flag("saturate", true), rounding});
}

void cast_like(OpContext& op) {
  op.ignore("saturate");
  op.ignore("round_mode");
  Attributes attributes = op.node().attributes;
  attributes.set("to", static_cast<int64_t>(op.dtype(1)));
  Expansion e(op);
  e.finish({e("Cast", {e.input(0)}, std::move(attributes))});
}

Term bit_cast(Formula& f) {
  using enum DataType;
  const Term x = f.exact(0);
  const DataType to = data_type_from_onnx(f.op.attribute<int64_t>("to"));
  if (x.dtype == String || to == String) refuse_type(String);
  require(bits_of(x.dtype) == bits_of(to), "{} has {} bits, but {} has {}", x.dtype, bits_of(x.dtype), to,
          bits_of(to));
  // Bools and the types narrower than a byte leave some of a byte's patterns unused.
  if (to == Float4E2M1) return x.reinterpret(UInt8).cast(UInt4).reinterpret(to);
  if (bits_of(to) == 6) return x.reinterpret(to);
  if (to == Bool || bits_of(to) < 8) return x.reinterpret(UInt8).cast(to);
  return x.reinterpret(to);
}

const FormulaRows kFormulas{{"BitCast", 26, 1, bit_cast}, {"Cast", 1, 1, cast}};
const OperatorRows kRows{{"CastLike", 15, 2, cast_like}};

}  // namespace
}  // namespace onnxrun::elementwise
