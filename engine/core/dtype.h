// Element types, and the one way from a DataType to a C++ type.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/error.h"

namespace onnxrun {

// An element of a string tensor: a handle, so that whatever moves numbers moves strings too. All-zero bits
// are the empty string.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view text);

  std::string_view view() const { return string_ != nullptr ? *string_ : std::string_view(); }
  bool operator==(const Text& other) const { return view() == other.view(); }

 private:
  const std::string* string_ = nullptr;
};

// Refuses a number that names no type that can be computed with.
DataType data_type_from_onnx(int64_t number);

std::string_view name_of(DataType dtype);  // "float32", "uint4": NumPy's and ml_dtypes' names

// Bytes for each element in memory. Narrow integers are held as int8_t or uint8_t, float4 as its bit pattern.
int64_t size_of(DataType dtype);

// Bits for each element in an ONNX file.
int64_t bits_of(DataType dtype);

bool is_float(DataType dtype);
bool is_integer(DataType dtype);
bool is_signed_integer(DataType dtype);
inline bool is_half(DataType dtype) { return dtype == DataType::Float16 || dtype == DataType::BFloat16; }

template <class T>
inline constexpr DataType kDataTypeOf = std::is_same_v<T, float>      ? DataType::Float32
                                        : std::is_same_v<T, double>   ? DataType::Float64
                                        : std::is_same_v<T, int8_t>   ? DataType::Int8
                                        : std::is_same_v<T, int16_t>  ? DataType::Int16
                                        : std::is_same_v<T, int32_t>  ? DataType::Int32
                                        : std::is_same_v<T, int64_t>  ? DataType::Int64
                                        : std::is_same_v<T, uint8_t>  ? DataType::UInt8
                                        : std::is_same_v<T, uint16_t> ? DataType::UInt16
                                        : std::is_same_v<T, uint32_t> ? DataType::UInt32
                                        : std::is_same_v<T, uint64_t> ? DataType::UInt64
                                        : std::is_same_v<T, bool>     ? DataType::Bool
                                        : std::is_same_v<T, Text>     ? DataType::String
                                                                      : DataType::Undefined;

[[noreturn]] void refuse_type(DataType dtype);

template <class... Ts>
struct Types {
  template <class... More>
  using And = Types<Ts..., More...>;

  static constexpr bool has(DataType dtype) { return ((dtype == kDataTypeOf<Ts>) || ...); }

  // Calls `visit.operator()<T>()` for the T that `dtype` names, and refuses a type that is not in the list.
  template <class Visitor>
  static void dispatch(DataType dtype, Visitor&& visit) {
    const bool found = ((dtype == kDataTypeOf<Ts> && (visit.template operator()<Ts>(), true)) || ...);
    if (!found) refuse_type(dtype);
  }
};

using Floats = Types<float, double>;
using Integers = Types<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using Numbers = Integers::And<float, double>;

// A float inside a mapped model file, where it may lie at any address.
using UnalignedFloat [[gnu::aligned(1)]] = float;

}  // namespace onnxrun

template <>
struct fmt::formatter<onnxrun::DataType> : onnxrun::FormatterOf<onnxrun::DataType, onnxrun::name_of> {};
