// The microkernel on pairs of bfloat16, summed in float32.
// clang-format off
#include "kernels/simd/bf16_targets.h"
// clang-format on

#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/bf16.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using tile::Vector;

using tile::kLanes;
using tile::Tag;
using HalfTag = hn::Repartition<hwy::bfloat16_t, Tag>;

class BFloat16Pairs {
 public:
  static constexpr int64_t kTerms = 2;

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
    Vector odd_sum = hn::Zero(Tag());
    sum = hn::ReorderWidenMulAccumulate(Tag(), hn::BitCast(HalfTag(), a), hn::BitCast(HalfTag(), b), sum,
                                        odd_sum);
    return hn::RearrangeToOddPlusEven(sum, odd_sum);
  }

  tile::Words words_of(const float* a, int64_t stride, int64_t rows, int64_t terms) {
    const Tag d;
    for (int64_t row = 0; row < rows; ++row, a += stride) {
      const auto load = [&](int64_t i) HWY_ATTR {
        return i + kLanes <= terms ? hn::LoadU(d, a + i)
               : i < terms         ? hn::LoadN(d, a + i, terms - i)
                                   : hn::Zero(d);
      };
      for (int64_t i = 0; i < terms; i += kTerms * kLanes) {
        const auto pairs = hn::OrderedDemote2To(HalfTag(), load(i), load(i + kLanes));
        hn::Store(hn::BitCast(d, pairs), d, rounded_ + row * kStride + i / kTerms);
      }
    }
    return {rounded_, kStride};
  }

 private:
  static constexpr int64_t kStride = kMostDepth / kTerms + kLineFloats;

  HWY_ALIGN float rounded_[kTileRows * kStride];
};

}  // namespace

void round_panels(const PackedMatrix& b, const PackedMatrix& rounded, float* memory) {
  const Tag d;
  for (int64_t first = 0; first < b.columns; first += tile::kPanelWidth) {
    const int64_t width = std::min(tile::kPanelWidth, round_up(b.columns - first, kLanes));
    for (int64_t row = 0; row < b.depth; row += 2) {
      const float* source = b.data + first * b.depth + row * width;
      float* target = memory + first * rounded.words() + row / 2 * width;
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vector even = hn::LoadU(d, source + i);
        const Vector odd = row + 1 < b.depth ? hn::LoadU(d, source + width + i) : hn::Zero(d);
        const auto pairs = hn::OrderedDemote2To(HalfTag(), hn::InterleaveWholeLower(d, even, odd),
                                                hn::InterleaveWholeUpper(d, even, odd));
        hn::StoreU(hn::BitCast(d, pairs), d, target + i);
      }
    }
  }
}

void multiply_bf16_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                         const GemmOutput& c, const Lookahead& lookahead) {
  tile::multiply<BFloat16Pairs>(rows, a, a_stride, b, depth, c, lookahead);
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(round_panels);
HWY_EXPORT(multiply_bf16_block);

PackedMatrix round_to_bf16(const PackedMatrix& b, float* memory) {
  const PackedMatrix rounded{memory, b.depth, b.columns, Precision::BF16};
  HWY_DYNAMIC_DISPATCH(round_panels)(b, rounded, memory);
  return rounded;
}

void multiply_bf16_block(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range depth,
                         const GemmOutput& c, const Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bf16_block)(rows, a, a_stride, b, depth, c, lookahead);
}

}  // namespace onnxrun::kernels
#endif
