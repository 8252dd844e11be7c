#include "toolkit/formats/pb.h"

#include <gtest/gtest.h>

#include "core/system/mapped_file.h"

namespace onnxrun::toolkit {
namespace {

using namespace std::string_view_literals;

Tensor round_trip(const Tensor& tensor, PbForm form = {}) {
  std::string name;
  Tensor result = read_pb(as_bytes(write_pb(tensor, "value", form)), form, &name);
  EXPECT_EQ(name, "value");
  return result;
}

TEST(Pb, KeepsEveryKindOfValue) {
  const Tensor numbers = Tensor::of<int16_t>({1, 3}, {-1, 2, 300});
  const Tensor sequence = Tensor::sequence(DataType::Int16, {numbers, Tensor::scalar<int16_t>(4)});
  for (const Tensor& tensor :
       {numbers, Tensor::list<Text>({Text("a"), Text()}), Tensor::zeros(DataType::Float32, {0, 2})}) {
    EXPECT_EQ(round_trip(tensor), tensor);
    EXPECT_EQ(round_trip(tensor, {.is_optional = true}), tensor);
  }
  EXPECT_EQ(round_trip(sequence, {.is_sequence = true}), sequence);
  EXPECT_EQ(round_trip(sequence, {.is_sequence = true, .is_optional = true}), sequence);
  EXPECT_EQ(round_trip({}, {.is_optional = true}).kind(), Kind::None);
}

TEST(Pb, UnpacksNarrowIntegersWithTheirSign) {
  const Tensor tensor = read_pb(as_bytes("\x08\x03\x10\x16\x4a\x02\x78\x0f"sv), {});  // int4[3]
  EXPECT_EQ(tensor.dtype(), DataType::Int4);
  EXPECT_EQ(std::vector(tensor.data<int8_t>(), tensor.data<int8_t>() + 3), (std::vector<int8_t>{-8, 7, -1}));
  EXPECT_EQ(round_trip(tensor), tensor);
}

TEST(Pb, AnyNonzeroByteIsTrue) {
  EXPECT_EQ(read_pb(as_bytes("\x08\x02\x10\x09\x4a\x02\x00\xfe"sv), {}), Tensor::list<bool>({false, true}));
}

TEST(Pb, BlamesTheInput) {
  const std::string tensor = write_pb(Tensor::list<float>({1}), "", {});
  const std::vector<std::pair<std::string_view, PbForm>> cases = {
      {"", {}},
      {"\x08\x80\x80\x80\x80\x80\x01\x10\x01", {}},  // 2^35 floats, and no data
      {std::string_view(tensor).substr(0, tensor.size() - 1), {}},
      {tensor, {.is_sequence = true}},
      {tensor, {.is_optional = true}},
  };
  for (const auto& [bytes, form] : cases) {
    try {
      ADD_FAILURE() << "read " << describe_tensor(read_pb(as_bytes(bytes), form).type());
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::Input) << error.what();
    }
  }
}

}  // namespace
}  // namespace onnxrun::toolkit
