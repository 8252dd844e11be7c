// Rows rounded to 8 bits meet 4-bit or 8-bit codes. The sum over a group is exact on every instruction set.
#include <algorithm>
#include <bit>

#include "kernels/matmul/compact_parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/compact_integer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/compact-inl.h"
#include "kernels/matmul/compact_signed-inl.h"
#include "kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using namespace compact;

// Compared as integers, a NaN is the largest, and so spoils the scale and all that it meets.
float largest_magnitude(const float* a, int64_t count) {
  Words largest = hn::Zero(kWords);
  for_each_vector(count, [&](int64_t i, auto part) HWY_ATTR {
    largest = hn::Max(largest, hn::BitCast(kWords, hn::Abs(part.load(a + i))));
  });
  return std::bit_cast<float>(hn::ReduceMax(kWords, largest));
}

void quantize_group(const float* a, int64_t count, float factor, bool evens_first, QuantizedGroup& group) {
  const hn::Rebind<int8_t, FloatTag> narrow;
  if (count < kGroupTerms) std::fill_n(group.terms, kGroupTerms, 0);
  for_each_vector(count, [&](int64_t i, auto part) HWY_ATTR {
    const Words rounded = hn::NearestInt(hn::Mul(part.load(a + i), hn::Set(FloatTag(), factor)));
    hn::StoreU(hn::DemoteTo(narrow, rounded), narrow, group.terms + i);
  });

  const hn::Full128<int8_t> d;
  const hn::Full128<int16_t> pairs;
  const hn::Full128<int32_t> quads;
  const auto order = hn::Dup128VecFromValues(d, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
  auto sums = hn::Zero(pairs);
  for (int8_t* half : {group.terms, group.terms + kGroupTerms / 2}) {
    const auto terms = evens_first ? hn::TableLookupBytes(hn::LoadU(d, half), order) : hn::LoadU(d, half);
    hn::StoreU(terms, d, half);
    sums = hn::Sub(sums, hn::SumsOf2(terms));
  }
  sums = hn::Add(sums, hn::BitCast(pairs, hn::Shuffle1032(hn::BitCast(quads, sums))));
  sums = hn::Add(sums, hn::BitCast(pairs, hn::Shuffle2301(hn::BitCast(quads, sums))));
  hn::StoreN(sums, pairs, group.negated_sums, 2);
}

void quantize_row(const float* a, const CompactMatrix& b, QuantizedGroup* group) {
  constexpr float kLargestTerm = 127;
  for (int64_t k = 0; k < b.depth;) {
    const int64_t end = std::min(k + b.block, b.depth);
    const float largest = largest_magnitude(a + k, end - k);
    const float factor = largest == 0 ? 0 : kLargestTerm / largest;
    for (; k < end; k += kGroupTerms, ++group) {
      quantize_group(a + k, std::min(kGroupTerms, end - k), factor, b.coding == Coding::Int4, *group);
      group->scale = largest / kLargestTerm;
    }
  }
}

// Both kinds of sum start at what the zero points take away.
template <bool kAddsQuads>
struct WideSum {
  Words sum;

  HWY_INLINE void start(Halves zero_points, Halves negated_sums) {
    sum = hn::WidenMulPairwiseAdd(kWords, zero_points, negated_sums);
  }
  HWY_INLINE void add(Bytes codes, Bytes terms) {
    sum = kAddsQuads
              ? add_quads(sum, codes, terms)
              : accumulate(sum, hn::SumOfMulQuadAccumulate(kWords, codes, hn::BitCast(kSignedBytes, terms),
                                                           hn::Zero(kWords)));
  }
  HWY_INLINE Words total() const { return sum; }
};

// Each half of a lane takes 16 products of at most 15 * 128, which fit in 16 bits.
struct NarrowSum {
  Halves sum;

  HWY_INLINE void start(Halves zero_points, Halves negated_sums) { sum = hn::Mul(zero_points, negated_sums); }
  HWY_INLINE void add(Bytes codes, Bytes terms) { sum = accumulate(sum, multiply_pairs(codes, terms)); }
  HWY_INLINE Words total() const { return hn::WidenMulPairwiseAdd(kWords, sum, hn::Set(kHalves, 1)); }
};

// In both halves of each lane.
HWY_INLINE Halves load_zero_points(const CompactMatrix& b, int64_t index) {
  if (b.zero_points.data == nullptr) return hn::Set(kHalves, static_cast<int16_t>(b.zero_point));
  const Words zeros = hn::PromoteTo(kWords, load_lanes<uint8_t>(b.zero_points, index));
  return hn::BitCast(kHalves, hn::Or(zeros, hn::ShiftLeft<16>(zeros)));
}

// Rows of A, `stride` groups apart, by the panel at `column`.
template <int kBits, class Sum, int kRows>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const QuantizedGroup* a, int64_t stride, const CompactMatrix& b,
                                            int64_t index, int64_t column, const GemmOutput& c, int64_t row) {
  constexpr int kQuads = 8 / kBits;  // in a word
  const FloatTag d;
  const uint32_t* words = b.words + column * stride * kBits;
  FloatVector totals[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { totals[r][v] = hn::Zero(d); });

  for (const QuantizedGroup* const end = a + stride; a != end; index += kCompactPanel) {
    fetch_ahead(b.scales, index);
    FloatVector scales[kVectors];
    Halves zeros[kVectors];
    unrolled<kVectors>([&](int v) HWY_ATTR {
      scales[v] = load_values(b.scales, index + v * kLanes, 1);
      zeros[v] = load_zero_points(b, index + v * kLanes);
    });
    for (int64_t k = 0; k < b.block && a != end; k += kGroupTerms, ++a) {
      Sum sums[kRows][kVectors];
      for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
        sums[r][v].start(zeros[v], broadcast_word(kHalves, a[r * stride].negated_sums));
      });
#pragma GCC unroll 1
      for (int64_t term = 0; term < kGroupTerms; term += 4 * kQuads, words += kCompactPanel) {
        fetch_ahead(words);
        unrolled<kQuads>([&](int quad) HWY_ATTR {
          Bytes codes[kVectors];
          unrolled<kVectors>([&](int v) HWY_ATTR {
            const Codes shifted = hn::ShiftRightSame(hn::LoadU(WordTag(), words + v * kLanes), quad * kBits);
            codes[v] = hn::And(hn::BitCast(kBytes, shifted), hn::Set(kBytes, (1U << kBits) - 1));
          });
          for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
            sums[r][v].add(codes[v], broadcast_word(kBytes, a[r * stride].terms + term + 4 * quad));
          });
        });
      }
      for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
        const FloatVector scale = hn::Mul(scales[v], hn::Set(d, a[r * stride].scale));
        totals[r][v] = hn::MulAdd(hn::ConvertTo(d, sums[r][v].total()), scale, totals[r][v]);
      });
    }
  }
  for_each_sum<kRows, kVectors>(
      [&](int r, int v) HWY_ATTR { store_sums(totals[r][v], c, row + r, column + v * kLanes, b.columns); });
}

template <int kBits, class Sum>
void multiply_panels(int64_t rows, const QuantizedGroup* a, const CompactMatrix& b, Range columns,
                     const GemmOutput& c) {
  constexpr int kRows = 8 / kVectors;
  const int64_t stride = ceil_div(b.depth, kGroupTerms);
  const int64_t blocks = b.blocks();
  for (int64_t column = columns.begin; column < columns.end; column += kCompactPanel) {
    int64_t row = 0;
    for (; row + kRows <= rows; row += kRows)
      multiply_tile<kBits, Sum, kRows>(a + row * stride, stride, b, column * blocks, column, c, row);
    for (; row < rows; ++row)
      multiply_tile<kBits, Sum, 1>(a + row * stride, stride, b, column * blocks, column, c, row);
  }
}

void multiply_quantized(int64_t rows, const QuantizedGroup* a, const CompactMatrix& b, Range columns,
                        const GemmOutput& c) {
  const bool is_narrow = b.coding == Coding::Int4;
#if ONNXRUN_SIGNED_BYTES
  const auto multiply = is_narrow ? multiply_signed<4> : multiply_signed<8>;
#else
  auto multiply = is_narrow ? multiply_panels<4, WideSum<true> > : multiply_panels<8, WideSum<true> >;
  if constexpr (kMultipliesPairs) {
    if (!can_add_quads())
      multiply = is_narrow ? multiply_panels<4, NarrowSum> : multiply_panels<8, WideSum<false> >;
  }
#endif
  multiply(rows, a, b, columns, c);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(quantize_row);
HWY_EXPORT(multiply_quantized);

void quantize_row(const float* a, const CompactMatrix& b, QuantizedGroup* groups) {
  HWY_DYNAMIC_DISPATCH(quantize_row)(a, b, groups);
}

void multiply_quantized(int64_t rows, const QuantizedGroup* a, const CompactMatrix& b, Range columns,
                        const GemmOutput& c) {
  HWY_DYNAMIC_DISPATCH(multiply_quantized)(rows, a, b, columns, c);
}

}  // namespace onnxrun::kernels
#endif
