// The tiles of an 8-bit product whose factors are both signed.
#if defined(ONNXRUN_KERNELS_INT8_SIGNED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_INT8_SIGNED_INL_H
#undef ONNXRUN_KERNELS_INT8_SIGNED_INL_H
#else
#define ONNXRUN_KERNELS_INT8_SIGNED_INL_H
#endif

#include <algorithm>

#include "kernels/matmul/int8_blocks.h"
#include "kernels/simd/signed_bytes-inl.h"

#if ONNXRUN_SIGNED_BYTES
HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE::signed_tiles {

constexpr int64_t kStepBytes = kByteStep * kPanel;

HWY_INLINE void load_step(const uint8_t* from, StepWeights& weights) {
  for_each_sum<1, 4>([&](int, int v) { weights[v] = hn::LoadU(kBytes, from + v * kByteLanes); });
}

inline void arrange_octets(uint8_t* panel, int64_t depth) {
  for (uint8_t* at = panel; at < panel + depth * kPanel; at += kStepBytes) {
    StepWeights weights;
    load_step(at, weights);
    OctetSums<2>::arrange(weights);
    for (int v = 0; v < 4; ++v) hn::StoreU(weights[v], kBytes, at + v * kByteLanes);
  }
}

// Writes the rows as [pair][step][row][term]. An odd one is paired with itself.
inline void pair_rows(const uint8_t* rows, int64_t count, int64_t stride, uint8_t flip, uint8_t* pairs) {
  const hn::Half<decltype(kBytes)> step;
  for (int64_t row = 0; row < count; row += 2) {
    const uint8_t* first = rows + row * stride;
    const uint8_t* second = rows + std::min(row + 1, count - 1) * stride;
    for (int64_t i = 0; i < stride; i += kByteStep, pairs += kByteLanes) {
      const Bytes terms = hn::Combine(kBytes, hn::LoadU(step, second + i), hn::LoadU(step, first + i));
      hn::StoreU(hn::Xor(terms, hn::Set(kBytes, flip)), kBytes, pairs);
    }
  }
}

template <template <int> class Sums, int kRows>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const uint8_t* pairs, int64_t stride, const uint8_t* panel,
                                            int32_t* totals) {
  constexpr int kPairs = (kRows + 1) / 2;
  constexpr int64_t kFetchDistance = 1024;
  Sums<std::min(kRows, 2)> sums[kPairs];
  for_each_sum<kPairs, 1>([&](int pair, int) { sums[pair].clear(); });
  for (const uint8_t* const end = pairs + 2 * stride; pairs != end;
       pairs += kByteLanes, panel += kStepBytes) {
    StepWeights weights;
    load_step(panel, weights);
    __builtin_prefetch(panel + kFetchDistance);
    for_each_sum<kPairs, 1>(
        [&](int pair, int) { sums[pair].add(hn::LoadU(kBytes, pairs + 2 * pair * stride), weights); });
  }
  for_each_sum<kRows, 2>([&](int r, int v) {
    hn::StoreU(sums[r / 2].total(r % 2, v), kWords, totals + r * kPanel + v * kWordLanes);
  });
}

template <template <int> class Sums>
void multiply_rows(const uint8_t* pairs, int64_t rows, int64_t stride, const uint8_t* panel,
                   int32_t* totals) {
  int64_t row = 0;
  const auto take = [&]<int kRows>() {
    for (; row + kRows <= rows; row += kRows)
      multiply_tile<Sums, kRows>(pairs + row * stride, stride, panel, totals + row * kPanel);
  };
  take.template operator()<2 * Sums<2>::kPairsInTile>();
  take.template operator()<kTileRows>();
  take.template operator()<2>();
  take.template operator()<1>();
}

// `pairs` is what pair_rows has written. Each row gets a panel of totals.
inline void multiply_panel(ByteScheme scheme, const uint8_t* pairs, int64_t rows, int64_t stride,
                           const uint8_t* panel, int32_t* totals) {
  const auto multiply = scheme.kind == ByteScheme::Kind::Octets        ? multiply_rows<OctetSums>
                        : scheme.kind == ByteScheme::Kind::SignedQuads ? multiply_rows<SignedQuadSums>
                                                                       : multiply_rows<WideningSums>;
  multiply(pairs, rows, stride, panel, totals);
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE::signed_tiles
HWY_AFTER_NAMESPACE();
#endif

#endif
