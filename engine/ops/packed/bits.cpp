// Pack and Unpack: small codes in a stream of bits, lowest first.
#include <bit>

#include "ops/op.h"
#include "ops/reduce/lines.h"

namespace onnxrun {
namespace {

using Words = Types<uint8_t, uint32_t>;

// `group` codes are the digits of one number, which takes `bits` bits.
struct Packing {
  uint64_t radix = 0;
  int64_t group = 1;
  int64_t bits = 0;

  explicit Packing(OpContext& op) {
    if (op.has_attribute("bits")) {
      require(!op.has_attribute("radix") && !op.has_attribute("group_size"),
              "either bits, or radix and group_size, must be given, but not both");
      bits = op.attribute<int64_t>("bits");
      require(bits >= 1 && bits <= 8, "bits is {}, but must be from 1 to 8", bits);
      radix = uint64_t{1} << bits;
      return;
    }
    const auto base = op.attribute<int64_t>("radix");
    group = op.attribute<int64_t>("group_size");
    require(base >= 2 && base <= 256 && group > 0, "a radix of {} and a group_size of {} are out of range",
            base, group);
    radix = base;
    uint64_t numbers = 1;
    for (int64_t digit = 0; digit < group; ++digit, numbers *= radix)
      require(numbers <= INT64_MAX / radix, "{} digits of radix {} do not fit in 63 bits", group, radix);
    bits = static_cast<int64_t>(std::bit_width(numbers - 1));
  }

  int64_t words(int64_t codes, DataType word) const {
    return ceil_div(checked_mul(ceil_div(codes, group), bits), bits_of(word));
  }

  // In both, the elements of a line lie `step` apart.
  template <class Word>
  void pack(const uint8_t* codes, int64_t count, Word* words, int64_t step) const {
    constexpr int64_t kWidth = 8 * sizeof(Word);
    for (int64_t first = 0, at = 0; first < count; first += group) {
      uint64_t number = 0;
      for (int64_t i = std::min(first + group, count) - 1; i >= first; --i) {
        if (codes[i * step] >= radix) fail(Fault::Run, "the code {} is not below {}", codes[i * step], radix);
        number = number * radix + codes[i * step];
      }
      for (int64_t bit = 0; bit < bits; ++bit, ++at)
        words[at / kWidth * step] |= static_cast<Word>((number >> bit & 1) << (at % kWidth));
    }
  }

  template <class Word>
  void unpack(const Word* words, uint8_t* codes, int64_t count, int64_t step) const {
    constexpr int64_t kWidth = 8 * sizeof(Word);
    for (int64_t first = 0, at = 0; first < count; first += group) {
      uint64_t number = 0;
      for (int64_t bit = 0; bit < bits; ++bit, ++at)
        number |= (uint64_t{words[at / kWidth * step]} >> (at % kWidth) & 1) << bit;
      for (int64_t i = first; i < std::min(first + group, count); ++i, number /= radix)
        codes[i * step] = static_cast<uint8_t>(number % radix);
    }
  }
};

void pack(OpContext& op) {
  const Packing packing(op);
  const DataType word = data_type_from_onnx(op.attribute<int64_t>("output_type", 2));
  if (op.dtype(0) != DataType::UInt8) refuse_type(op.dtype(0));
  const int64_t axis = op.axis(op.rank(0), -1);
  const Lines lines(op.shape(0), axis);
  Shape shape = op.shape(0);
  shape[axis] = packing.words(lines.length, word);
  op.output(word, shape);
  op.run<Words>(word, "pack", [=, words = shape[axis]]<class Word>(const Buffers& io) {
    std::fill_n(io.out<Word>(), lines.count() * words, Word{0});
    parallel_ranges(lines.count(), lines.length * packing.bits, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        packing.pack(io.in<uint8_t>(0) + lines.start(line), lines.length,
                     io.out<Word>() + lines.start(line, words), lines.inner);
      }
    });
  });
}

void unpack(OpContext& op) {
  const Packing packing(op);
  const int64_t axis = op.axis(op.rank(0), -1);
  const Lines lines(op.shape(0), axis);
  const int64_t count = op.int_scalar(1);
  require(count >= 0 && packing.words(count, op.dtype(0)) == lines.length,
          "{} codes do not pack into axis {} of {}", count, axis, op.type(0));
  Shape shape = op.shape(0);
  shape[axis] = count;
  op.output(DataType::UInt8, shape);
  op.run<Words>(op.dtype(0), "unpack", [=]<class Word>(const Buffers& io) {
    parallel_ranges(lines.count(), count * packing.bits, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        packing.unpack(io.in<Word>(0) + lines.start(line), io.out<uint8_t>() + lines.start(line, count),
                       count, lines.inner);
      }
    });
  });
}

const OperatorRows kRows{{"Pack", 29, 1, pack}, {"Unpack", 29, 2, unpack}};

}  // namespace
}  // namespace onnxrun
