// Rows rounded to 8 bits meet codes that are taken as signed bytes. A group of half a panel is unpacked once,
// and stays in registers while all rows go by.
#if defined(ONNXRUN_KERNELS_COMPACT_SIGNED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_COMPACT_SIGNED_INL_H
#undef ONNXRUN_KERNELS_COMPACT_SIGNED_INL_H
#else
#define ONNXRUN_KERNELS_COMPACT_SIGNED_INL_H
#endif

#include <algorithm>

#include "kernels/matmul/compact-inl.h"
#include "kernels/simd/byte_step.h"
#include "kernels/simd/signed_bytes-inl.h"

#if ONNXRUN_SIGNED_BYTES
HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE::compact {

constexpr int kGroupSteps = kGroupTerms / kByteStep;

// What is taken from a code to make it a signed byte.
template <int kBits>
constexpr int kCodeOffset = kBits == 8 ? 128 : 0;

// One group of kPanel columns.
struct UnpackedGroup {
  StepWeights steps[kGroupSteps];
  FloatVector scales[2];
  Words zeros[2];
};

template <int kBits>
HWY_INLINE void unpack_step(const uint32_t* words, StepWeights& weights) {
  const auto load = [&](int at) { return hn::BitCast(kBytes, hn::LoadU(WordTag(), words + at)); };
  unrolled<2>([&](int v) {
    const Bytes codes = load(v * kLanes);
    if constexpr (kBits == 4) {
      weights[v] = hn::And(codes, hn::Set(kBytes, 0xF));
      weights[v + 2] = hn::ShiftRight<4>(codes);
    } else {
      weights[v] = hn::Xor(codes, hn::Set(kBytes, kCodeOffset<kBits>));
      weights[v + 2] = hn::Xor(load(kCompactPanel + v * kLanes), hn::Set(kBytes, kCodeOffset<kBits>));
    }
  });
}

// One or two rows, `stride` groups apart.
template <template <int> class Sums, int kRows>
HWY_INLINE void add_group(const QuantizedGroup* a, int64_t stride, const UnpackedGroup& b, float* totals) {
  const FloatTag d;
  const auto load = [&](int r, int step) {
    return hn::BitCast(kBytes, hn::LoadU(kSignedBytes, a[r * stride].terms + step * kByteStep));
  };
  Sums<kRows> sums;
  sums.clear();
  unrolled<kGroupSteps / 2>([&](int i) {
    const Bytes first = load(0, 2 * i);
    const Bytes second = load(kRows - 1, 2 * i);
    sums.add(kRows == 1 ? first : hn::ConcatLowerLower(kBytes, second, first), b.steps[2 * i]);
    sums.add(hn::ConcatUpperUpper(kBytes, second, first), b.steps[2 * i + 1]);
  });
  unrolled<kRows>([&](int r) {
    const QuantizedGroup& row = a[r * stride];
    const Words negated_sum = hn::Set(kWords, row.negated_sums[0] + row.negated_sums[1]);
    const FloatVector row_scale = hn::Set(d, row.scale);
    unrolled<2>([&](int v) {
      const Words sum = hn::MulAdd(b.zeros[v], negated_sum, sums.total(r, v));
      float* total = totals + r * kCompactPanel + v * kLanes;
      const FloatVector scale = hn::Mul(b.scales[v], row_scale);
      hn::Store(hn::MulAdd(hn::ConvertTo(d, sum), scale, hn::Load(d, total)), d, total);
    });
  });
}

// Adds the products with the panel at `column` to a panel of totals for each row.
template <int kBits, template <int> class Sums>
HWY_NOINLINE HWY_FLATTEN void add_panel(int64_t rows, const QuantizedGroup* a, const CompactMatrix& b,
                                        int64_t column, float* totals) {
  constexpr int64_t kStepWords = kCompactPanel * kBits / 4;
  const int64_t stride = ceil_div(b.depth, kGroupTerms);
  const uint32_t* words = b.words + column * stride * kBits;
  const QuantizedGroup* const end = a + stride;
  for (int64_t index = column * b.blocks(); a != end; index += kCompactPanel) {
    fetch_ahead(b.scales, index);
    for (int64_t k = 0; k < b.block && a != end; k += kGroupTerms, ++a, words += kGroupSteps * kStepWords) {
      unrolled<kBits>([&](int line) { fetch_ahead(words + line * kCompactPanel); });
#pragma GCC unroll 1
      for (int64_t half = 0; half < kCompactPanel; half += kPanel) {
        UnpackedGroup group;
        unrolled<2>([&](int v) {
          const int64_t at = index + half + v * kLanes;
          const Words zeros = b.zero_points.data == nullptr
                                  ? hn::Set(kWords, b.zero_point)
                                  : hn::PromoteTo(kWords, load_lanes<uint8_t>(b.zero_points, at));
          group.zeros[v] = hn::Sub(zeros, hn::Set(kWords, kCodeOffset<kBits>));
          group.scales[v] = load_values(b.scales, at, 1);
        });
        unrolled<kGroupSteps>([&](int step) {
          unpack_step<kBits>(words + step * kStepWords + half, group.steps[step]);
          Sums<2>::arrange(group.steps[step]);
        });
        int64_t row = 0;
        for (; row + 2 <= rows; row += 2)
          add_group<Sums, 2>(a + row * stride, stride, group, totals + row * kCompactPanel + half);
        if (row < rows)
          add_group<Sums, 1>(a + row * stride, stride, group, totals + row * kCompactPanel + half);
      }
    }
  }
}

template <int kBits>
void multiply_signed(int64_t rows, const QuantizedGroup* a, const CompactMatrix& b, Range columns,
                     const GemmOutput& c) {
  constexpr int64_t kMostRows = 48;
  const int64_t stride = ceil_div(b.depth, kGroupTerms);
  // Octets cost a shuffle of the codes, which a single row does not repay.
  const auto add = rows > 1 && can_add_octets() ? add_panel<kBits, OctetSums>
                   : can_add_signed_quads()     ? add_panel<kBits, SignedQuadSums>
                                                : add_panel<kBits, WideningSums>;
  HWY_ALIGN float totals[kMostRows * kCompactPanel];
  for (int64_t column = columns.begin; column < columns.end; column += kCompactPanel) {
    for (int64_t first = 0; first < rows; first += kMostRows) {
      const int64_t count = std::min(kMostRows, rows - first);
      std::fill_n(totals, count * kCompactPanel, 0.0F);
      add(count, a + first * stride, b, column, totals);
      for (int64_t i = 0; i < count * kCompactPanel; i += kLanes) {
        store_sums(hn::Load(FloatTag(), totals + i), c, first + i / kCompactPanel, column + i % kCompactPanel,
                   b.columns);
      }
    }
  }
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE::compact
HWY_AFTER_NAMESPACE();
#endif

#endif
