#include "core/dtype.h"

#include <array>

namespace onnxrun {
namespace {

enum class Family { Other, Float, Signed, Unsigned };

struct Description {
  std::string_view name;
  int bits;
  Family family;
};

// In the order of DataType.
constexpr auto kDescriptions = std::to_array<Description>({
    {"undefined", 8, Family::Other},
    {"float32", 32, Family::Float},
    {"uint8", 8, Family::Unsigned},
    {"int8", 8, Family::Signed},
    {"uint16", 16, Family::Unsigned},
    {"int16", 16, Family::Signed},
    {"int32", 32, Family::Signed},
    {"int64", 64, Family::Signed},
    {"string", 8 * sizeof(Text), Family::Other},
    {"bool", 8, Family::Other},
    {"float16", 16, Family::Float},
    {"float64", 64, Family::Float},
    {"uint32", 32, Family::Unsigned},
    {"uint64", 64, Family::Unsigned},
    {"complex64", 64, Family::Other},
    {"complex128", 128, Family::Other},
    {"bfloat16", 16, Family::Float},
    {"float8_e4m3fn", 8, Family::Float},
    {"float8_e4m3fnuz", 8, Family::Float},
    {"float8_e5m2", 8, Family::Float},
    {"float8_e5m2fnuz", 8, Family::Float},
    {"uint4", 4, Family::Unsigned},
    {"int4", 4, Family::Signed},
    {"float4_e2m1fn", 4, Family::Float},
    {"float8_e8m0fnu", 8, Family::Float},
    {"uint2", 2, Family::Unsigned},
    {"int2", 2, Family::Signed},
    {"float6_e2m3fn", 6, Family::Float},
    {"float6_e3m2fn", 6, Family::Float},
});

const Description& describe(DataType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return kDescriptions[index < kDescriptions.size() ? index : 0];
}

}  // namespace

DataType data_type_from_onnx(int64_t number) {
  require(number > 0 && number < std::ssize(kDescriptions), "{} is not an ONNX element type", number);
  const auto dtype = static_cast<DataType>(number);
  require(dtype != DataType::Complex64 && dtype != DataType::Complex128, "the type {} is not supported",
          dtype);
  return dtype;
}

void refuse_type(DataType dtype) { fail("the type {} is not supported here", dtype); }

std::string_view name_of(DataType dtype) { return describe(dtype).name; }
int64_t size_of(DataType dtype) { return (describe(dtype).bits + 7) / 8; }
int64_t bits_of(DataType dtype) { return describe(dtype).bits; }
bool is_float(DataType dtype) { return describe(dtype).family == Family::Float; }
bool is_signed_integer(DataType dtype) { return describe(dtype).family == Family::Signed; }
bool is_integer(DataType dtype) {
  return is_signed_integer(dtype) || describe(dtype).family == Family::Unsigned;
}

}  // namespace onnxrun
