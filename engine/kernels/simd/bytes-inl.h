// What the 8-bit kernels ask of an instruction set. They work on panels: two vectors of 32-bit sums, each
// lane of which takes a quad of four bytes at a time.
#if defined(ONNXRUN_KERNELS_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_BYTES_INL_H
#undef ONNXRUN_KERNELS_BYTES_INL_H
#else
#define ONNXRUN_KERNELS_BYTES_INL_H
#endif

#include "kernels/elementwise/quantize.h"
#include "kernels/simd/lanes-inl.h"
#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

inline constexpr FloatTag kFloats;
inline constexpr hn::Rebind<int32_t, FloatTag> kWords;
inline constexpr hn::Repartition<int16_t, FloatTag> kHalves;
inline constexpr hn::Repartition<uint8_t, FloatTag> kBytes;
inline constexpr hn::Repartition<int8_t, FloatTag> kSignedBytes;
inline constexpr hn::Rebind<uint8_t, decltype(kHalves)> kPanelBytes;  // one for each column of a panel

using Words = hn::Vec<decltype(kWords)>;
using Halves = hn::Vec<decltype(kHalves)>;
using Bytes = hn::Vec<decltype(kBytes)>;
using PanelBytes = hn::Vec<decltype(kPanelBytes)>;

inline constexpr int64_t kWordLanes = hn::MaxLanes(kWords);
inline constexpr int64_t kByteLanes = hn::MaxLanes(kBytes);
inline constexpr int64_t kPanel = 2 * kWordLanes;

// Whether add_quads may be called. It is one instruction with VNNI, which Highway's targets do not tell
// apart.
inline bool can_add_quads() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512vnni") != 0;
#elif HWY_TARGET == HWY_AVX2
  return __builtin_cpu_supports("avxvnni") != 0;
#else
  return true;
#endif
}

// Whether multiply_pairs is one instruction.
inline constexpr bool kMultipliesPairs = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// Adds to each lane the four products of an unsigned quad and a signed one, exactly.
HWY_INLINE Words add_quads(Words sums, Bytes unsigned_quads, Bytes signed_quads) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(unsigned_quads.raw), "v"(signed_quads.raw));
  return sums;
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(unsigned_quads.raw), "x"(signed_quads.raw));
  return sums;
#else
  return hn::SumOfMulQuadAccumulate(kWords, unsigned_quads, hn::BitCast(kSignedBytes, signed_quads), sums);
#endif
}

// The sum of each two products, which saturates at 16 bits.
HWY_INLINE Halves multiply_pairs(Bytes unsigned_pairs, Bytes signed_pairs) {
  return hn::SatWidenMulPairwiseAdd(kHalves, unsigned_pairs, hn::BitCast(kSignedBytes, signed_pairs));
}

// sums + terms. Left to itself, GCC reorders and copies a tile's integer sums until they no longer fit the
// registers.
template <class V>
HWY_INLINE V accumulate(V sums, V terms) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    asm volatile("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(terms.raw));
  } else if constexpr (sizeof(hn::TFromV<V>) == 2) {
    asm volatile("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(terms.raw));
  } else {
    asm volatile("vpaddb %1, %0, %0" : "+v"(sums.raw) : "v"(terms.raw));
  }
  return sums;
#else
  return hn::Add(sums, terms);
#endif
}

HWY_INLINE Words add_pairs(Words sums, Halves a, Halves b) {
  return accumulate(sums, hn::WidenMulPairwiseAdd(kWords, a, b));
}

// The four bytes at `from`, in every lane.
template <class D>
HWY_INLINE hn::Vec<D> broadcast_word(D d, const void* from) {
  int32_t word = 0;
  hwy::CopyBytes<sizeof word>(static_cast<const uint8_t*>(from), &word);
  return hn::BitCast(d, hn::Set(kWords, word));
}

// The first and the second of each two unsigned bytes.
HWY_INLINE Halves even_bytes(Bytes bytes) {
  return hn::And(hn::BitCast(kHalves, bytes), hn::Set(kHalves, 0xFF));
}
HWY_INLINE Halves odd_bytes(Bytes bytes) {
  const hn::RebindToUnsigned<decltype(kHalves)> d;
  return hn::BitCast(kHalves, hn::ShiftRight<8>(hn::BitCast(d, bytes)));
}

// These touch `count` bytes, or a vector's or a panel's worth if that is less.
HWY_INLINE Bytes load_bytes(const uint8_t* from, int64_t count) {
  if (HWY_LIKELY(count >= kByteLanes)) return hn::LoadU(kBytes, from);
  return hn::LoadN(kBytes, from, count);
}
HWY_INLINE PanelBytes load_panel(const uint8_t* from, int64_t count) {
  if (HWY_LIKELY(count >= kPanel)) return hn::LoadU(kPanelBytes, from);
  return hn::LoadN(kPanelBytes, from, count);
}
HWY_INLINE void store_panel(PanelBytes bytes, uint8_t* to, int64_t count) {
  if (HWY_LIKELY(count >= kPanel)) return hn::StoreU(bytes, kPanelBytes, to);
  hn::StoreN(bytes, kPanelBytes, to, count);
}

// Takes the zero point from quantised bytes.
class Centring {
 public:
  HWY_INLINE explicit Centring(const Quantization& from)
      : flip_(hn::Set(kPanelBytes, from.flip())), zero_(hn::Set(kHalves, from.unsigned_zero())) {}

  HWY_INLINE Halves operator()(PanelBytes bytes) const {
    return hn::Sub(hn::PromoteTo(kHalves, hn::Xor(bytes, flip_)), zero_);
  }

 private:
  PanelBytes flip_;
  Halves zero_;
};

// Turns numbers of steps into quantised bytes within `limits`. Ties go to even, and NaN to the low limit.
class Rounding {
 public:
  HWY_INLINE Rounding(const Quantization& to, Interval limits)
      : low_(hn::Set(kFloats, limits.low - static_cast<float>(to.zero))),
        high_(hn::Set(kFloats, limits.high - static_cast<float>(to.zero))),
        shift_(hn::Set(kWords, to.unsigned_zero() - hwy::BitCastScalar<int32_t>(kRounder))),
        flip_(hn::Set(kPanelBytes, to.flip())) {}

  HWY_INLINE PanelBytes operator()(FloatVector first, FloatVector second) const {
    const Halves halves = hn::OrderedDemote2To(kHalves, round(first), round(second));
    return hn::Xor(hn::DemoteTo(kPanelBytes, halves), flip_);
  }

  // The unsigned byte, in a word.
  HWY_INLINE Words round(FloatVector steps) const {
    const FloatVector kept = hn::Min(at_least(low_, steps), high_);
    return hn::Add(hn::BitCast(kWords, hn::Add(kept, hn::Set(kFloats, kRounder))), shift_);
  }

 private:
  static constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the lowest bits

  FloatVector low_;
  FloatVector high_;
  Words shift_;
  PanelBytes flip_;
};

// Whether a byte shuffle reads the low four bits of an index and its sign, and nothing else.
inline constexpr bool kShufflesByNibble = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
