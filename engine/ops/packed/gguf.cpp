// DequantizePacked: the block formats of GGUF files.
#include <array>
#include <cstring>

#include "core/small_float.h"
#include "ops/generated.h"

namespace onnxrun {
namespace {

// One block's bytes, and the element that is wanted of it.
struct Element {
  const uint8_t* bytes;
  int index;

  float half(int at) const { return decode_float<kFloat16>(bytes[at] | bytes[at + 1] << 8); }
  float signed_byte(int at) const { return static_cast<int8_t>(bytes[at]); }

  // Each run of `run` bytes from `at` on holds that many fields in its lowest bits, then as many in the next.
  int field(int at, int bits, int run, int number) const {
    const int planes = 8 / bits;
    return bytes[at + number / (run * planes) * run + number % run] >> (number / run % planes * bits) &
           ((1 << bits) - 1);
  }
  int code(int at, int bits, int run) const { return field(at, bits, run, index); }
  int five_bits(int at) const { return code(at + 4, 4, 16) | code(at, 1, 1) << 4; }
};

constexpr std::array<float, 16> kNonLinear = {-127, -104, -83, -65, -49, -35, -22, -10,
                                              1,    13,   25,  38,  53,  69,  89,  113};

float times(float scale, int code) { return scale * static_cast<float>(code); }

float twice_float4(int code) { return code == 8 ? 0 : 2 * decode_float<kFloat4E2M1>(code); }

float q8_k(Element e) {
  float scale = 0;
  std::memcpy(&scale, e.bytes, sizeof scale);
  return scale * e.signed_byte(4 + e.index);
}

float q2_k(Element e) {
  const int scales = e.bytes[e.index / 16];
  return times(times(e.half(80), scales & 15), e.code(16, 2, 32)) - times(e.half(82), scales >> 4);
}

float q3_k(Element e) {
  const int scale = e.field(96, 4, 8, e.index / 16) | e.field(104, 2, 4, e.index / 16) << 4;
  return times(times(e.half(108), scale - 32), (e.code(32, 2, 32) | e.code(0, 1, 32) << 2) - 4);
}

// Q4_K and Q5_K have a scale and a minimum of six bits for each 32 codes.
float with_scale_and_minimum(Element e, int code) {
  const int part = e.index / 32;
  const auto six_bits = [&](int which) {
    const int first = e.bytes[4 + 4 * which + part % 4];
    return part < 4 ? first & 63 : (e.bytes[8 + part] >> (4 * which) & 15) | (first >> 6) << 4;
  };
  return times(times(e.half(0), six_bits(0)), code) - times(e.half(2), six_bits(1));
}

float q6_k(Element e) {
  return times(e.half(208) * e.signed_byte(192 + e.index / 16),
               (e.code(0, 4, 64) | e.code(128, 2, 32) << 4) - 32);
}

float iq4_xs(Element e) {
  const int scale = e.field(4, 4, 1, e.index / 32) | e.field(2, 2, 1, e.index / 32) << 4;
  return times(e.half(0), scale - 32) * kNonLinear[e.code(8, 4, 16)];
}

// A byte is a fraction of 256 whose digits in base 3 are the codes. The runs have 32, 16 and 4 bytes.
float tq1_0(Element e) {
  constexpr std::array kPowers = {1, 3, 9, 27, 81};
  const int at = e.index < 160 ? 0 : e.index < 240 ? 32 : 48;
  const int run = at == 0 ? 32 : at == 32 ? 16 : 4;
  const int number = e.index - 5 * at;
  return times(e.half(52), (e.bytes[at + number % run] * kPowers[number / run] & 255) * 3 / 256 - 1);
}

float nvfp4(Element e) {
  const int scale = e.bytes[e.index / 16];
  const float magnitude = (scale & 127) == 127 ? 480 : decode_float<kFloat8E4M3FN>(scale & 127);
  return (scale == 127 ? 0 : magnitude / 2) * twice_float4(e.code(4, 4, 8));
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  float (*decode)(Element);
};

constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q1_0", 128, 18, [](Element e) { return times(e.half(0), 2 * e.code(2, 1, 1) - 1); }},
    {"gguf:q2_0", 64, 18, [](Element e) { return times(e.half(0), e.code(2, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](Element e) { return times(e.half(0), e.code(2, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](Element e) { return times(e.half(0), e.code(4, 4, 16)) + e.half(2); }},
    {"gguf:q5_0", 32, 22, [](Element e) { return times(e.half(0), e.five_bits(2) - 16); }},
    {"gguf:q5_1", 32, 24, [](Element e) { return times(e.half(0), e.five_bits(4)) + e.half(2); }},
    {"gguf:q8_0", 32, 34, [](Element e) { return e.half(0) * e.signed_byte(2 + e.index); }},
    {"gguf:q8_1", 32, 36, [](Element e) { return e.half(0) * e.signed_byte(4 + e.index); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](Element e) { return with_scale_and_minimum(e, e.code(16, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](Element e) { return with_scale_and_minimum(e, e.code(48, 4, 32) | e.code(16, 1, 32) << 4); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, [](Element e) { return e.half(0) * kNonLinear[e.code(2, 4, 16)]; }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](Element e) { return times(e.half(64), e.code(0, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](Element e) { return std::ldexp(1.0F, e.bytes[0] - 128) * twice_float4(e.code(1, 4, 16)); }},
    {"gguf:nvfp4", 64, 36, nvfp4},
});

void dequantize_packed(OpContext& op) {
  const auto& name = op.attribute<std::string>("format");
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  require(found != kFormats.end(), "the format \"{}\" is not supported", name);
  const Format block = *found;
  const TensorType type{data_type_from_onnx(op.attribute<int64_t>("output_dtype", 1)),
                        op.attribute<Ints>("shape")};
  if (!Floats::has(type.dtype) && !is_half(type.dtype)) refuse_type(type.dtype);
  require(type.rank() > 0 && type.shape.back() % block.elements == 0,
          "the rows of {} do not divide into blocks of {}", type.shape, block.elements);
  const TensorType packed{DataType::UInt8, {type.count() / block.elements * block.bytes}};
  require(op.type(0) == packed, "{} in {} takes {}, but the input is {}", type.shape, name, packed,
          op.type(0));
  generate(op, type, "dequantize blocks", [block](const Buffers& io, int64_t index) {
    return block.decode(
        {io.in<uint8_t>(0) + index / block.elements * block.bytes, static_cast<int>(index % block.elements)});
  });
}

const OperatorRows kRows{
    {"DequantizePacked", 29, 1, dequantize_packed, 0, "not the iq1, iq2 and iq3 formats"}};

}  // namespace
}  // namespace onnxrun
