// Exact products of signed bytes, two rows by eight columns and eight terms at a time. Only an instruction
// set whose products are all of this kind has them, and defines ONNXRUN_SIGNED_BYTES as 1.
#if defined(ONNXRUN_KERNELS_SIGNED_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_SIGNED_BYTES_INL_H
#undef ONNXRUN_KERNELS_SIGNED_BYTES_INL_H
#else
#define ONNXRUN_KERNELS_SIGNED_BYTES_INL_H
#endif

#include "kernels/simd/bytes-inl.h"

#undef ONNXRUN_SIGNED_BYTES
#define ONNXRUN_SIGNED_BYTES ((HWY_TARGET & HWY_ALL_NEON) != 0)

#if ONNXRUN_SIGNED_BYTES
#include <sys/auxv.h>

#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

// Highway has no target for the many cores with dot products but without bfloat16, so these ask Linux, and
// the instructions are written out.
inline bool can_add_signed_quads() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
inline bool can_add_octets() {
  constexpr unsigned long kI8mm = 1 << 13;  // which older headers do not name
  return (getauxval(AT_HWCAP2) & kI8mm) != 0;
}

// The first quads of columns 0-3 and 4-7, and then their second quads; or what `arrange` has made of those.
using StepWeights = Bytes[4];

// Each of these holds the sums of a pair of rows, or of the first alone if kRows is 1.
//   clear()              is no constructor, since the loop that constructs an array would keep it in memory
//   add(terms, weights)  `terms` has eight of the first row, and then eight of the second
//   total(row, vector)   the sums of four columns

// Armv8.0. A lane takes two products of each quad, since more could overflow 16 bits.
template <int kRows>
class WideningSums {
 public:
  static constexpr int kPairsInTile = 3;

  static HWY_INLINE void arrange(StepWeights&) {}

  HWY_INLINE void clear() {
    for_each_sum<kRows, 4>([&](int r, int v) { sums_[r][v] = vdupq_n_s32(0); });
  }

  HWY_INLINE void add(Bytes terms, const StepWeights& weights) {
    add_quad<0>(terms, weights);
    add_quad<1>(terms, weights);
    if constexpr (kRows == 2) {
      add_quad<2>(terms, weights);
      add_quad<3>(terms, weights);
    }
  }

  HWY_INLINE Words total(int row, int vector) const {
    return Words(vpaddq_s32(sums_[row][2 * vector], sums_[row][2 * vector + 1]));
  }

 private:
  template <int kLane>
  HWY_INLINE void add_quad(Bytes terms, const StepWeights& weights) {
    const Words quad = hn::BroadcastLane<kLane>(hn::BitCast(kWords, terms));
    for_each_sum<1, 2>([&](int, int v) {
      int16x8_t low;
      int16x8_t high;
      asm volatile(
          "smull %2.8h, %4.8b, %5.8b\n"
          "smull2 %3.8h, %4.16b, %5.16b\n"
          "sadalp %0.4s, %2.8h\n"
          "sadalp %1.4s, %3.8h"
          : "+w"(sums_[kLane / 2][2 * v]), "+w"(sums_[kLane / 2][2 * v + 1]), "=&w"(low), "=&w"(high)
          : "w"(weights[kLane % 2 * 2 + v].raw), "w"(quad.raw));
    });
  }

  int32x4_t sums_[kRows][4];
};

// The dot-product extension.
template <int kRows>
class SignedQuadSums {
 public:
  static constexpr int kPairsInTile = 6;

  static HWY_INLINE void arrange(StepWeights&) {}

  HWY_INLINE void clear() {
    for_each_sum<kRows, 2>([&](int r, int v) { sums_[r][v] = vdupq_n_s32(0); });
  }

  HWY_INLINE void add(Bytes terms, const StepWeights& weights) {
    add_quad<0>(terms, weights);
    if constexpr (kRows == 2) add_quad<2>(terms, weights);
    add_quad<1>(terms, weights);
    if constexpr (kRows == 2) add_quad<3>(terms, weights);
  }

  HWY_INLINE Words total(int row, int vector) const { return Words(sums_[row][vector]); }

 private:
  template <int kLane>
  HWY_INLINE void add_quad(Bytes terms, const StepWeights& weights) {
    for_each_sum<1, 2>([&](int, int v) {
      asm volatile(".arch_extension dotprod\nsdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sums_[kLane / 2][v])
                   : "w"(weights[kLane % 2 * 2 + v].raw), "w"(terms.raw), "n"(kLane));
    });
  }

  int32x4_t sums_[kRows][2];
};

// The i8mm extension, which multiplies two rows by two columns.
template <int kRows>
class OctetSums {
 public:
  static constexpr int kPairsInTile = 6;

  // Each vector gets the eight terms of two columns.
  static HWY_INLINE void arrange(StepWeights& weights) {
    Words quads[4];
    for_each_sum<1, 4>([&](int, int v) { quads[v] = hn::BitCast(kWords, weights[v]); });
    for_each_sum<1, 2>([&](int, int v) {
      weights[2 * v] = hn::BitCast(kBytes, hn::InterleaveLower(kWords, quads[v], quads[v + 2]));
      weights[2 * v + 1] = hn::BitCast(kBytes, hn::InterleaveUpper(kWords, quads[v], quads[v + 2]));
    });
  }

  HWY_INLINE void clear() {
    for_each_sum<1, 4>([&](int, int v) { sums_[v] = vdupq_n_s32(0); });
  }

  HWY_INLINE void add(Bytes terms, const StepWeights& weights) {
    for_each_sum<1, 4>([&](int, int v) {
      asm volatile(".arch_extension i8mm\nsmmla %0.4s, %1.16b, %2.16b"
                   : "+w"(sums_[v])
                   : "w"(terms.raw), "w"(weights[v].raw));
    });
  }

  HWY_INLINE Words total(int row, int vector) const {
    const Words left(sums_[2 * vector]);
    const Words right(sums_[2 * vector + 1]);
    return row == 0 ? hn::ConcatLowerLower(kWords, right, left) : hn::ConcatUpperUpper(kWords, right, left);
  }

 private:
  int32x4_t sums_[4];
};

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
