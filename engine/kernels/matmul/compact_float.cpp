// Compact weights decoded to float32, exactly.
#include <algorithm>

#include "kernels/matmul/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/compact_float.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/compact-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using namespace compact;

template <class D>
HWY_INLINE hn::Vec<D> look_up(D d, const float* table, hn::Vec<hn::RebindToSigned<D>> codes) {
  if constexpr (hn::MaxLanes(d) == 16) {
    return hn::TableLookupLanes(hn::LoadU(d, table), hn::IndicesFromVec(d, codes));
  } else if constexpr (hn::MaxLanes(d) == 8) {
    return hn::TwoTablesLookupLanes(d, hn::LoadU(d, table), hn::LoadU(d, table + 8),
                                    hn::IndicesFromVec(d, codes));
  } else {
    return hn::GatherIndex(d, table, codes);
  }
}

template <Coding kCoding>
struct Decoder {
  static constexpr int kBits = code_bits(kCoding);
  static constexpr int kTerms = 32 / kBits;

  // One of the weights in each word, before its scale.
  static HWY_INLINE FloatVector weight(const CompactMatrix& b, Codes words, int term, FloatVector zero) {
    const FloatTag d;
    const Codes codes =
        hn::And(hn::ShiftRightSame(words, term * kBits), hn::Set(WordTag(), ~0U >> (32 - kBits)));
    if constexpr (kCoding == Coding::BFloat16 || kCoding == Coding::Float32) {
      return hn::BitCast(d, hn::ShiftLeft<32 - kBits>(codes));
    } else if constexpr (kCoding == Coding::Float16) {
      const auto halves = hn::TruncateTo(hn::Rebind<uint16_t, FloatTag>(), codes);
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), halves));
    } else if constexpr (kCoding == Coding::Table4) {
      return look_up(d, b.table.data(), hn::BitCast(IntTag(), codes));
    } else {
      return hn::Sub(hn::ConvertTo(d, hn::BitCast(IntTag(), codes)), zero);
    }
  }

  static HWY_FLATTEN void multiply_panel(const float* a, const CompactMatrix& b, int64_t column,
                                         const GemmOutput& c) {
    const FloatTag d;
    const uint32_t* words = b.words + column * b.column_words();
    FloatVector totals[kVectors];
    unrolled<kVectors>([&](int v) HWY_ATTR { totals[v] = hn::Zero(d); });
    for (int64_t k = 0, index = column * b.blocks(); k < b.depth; index += kCompactPanel) {
      fetch_ahead(b.scales, index);
      FloatVector zeros[kVectors];
      FloatVector sums[kVectors][2];  // two, so that neither waits for the other
      unrolled<kVectors>([&](int v) HWY_ATTR {
        zeros[v] = load_values(b.zero_points, index + v * kLanes, b.zero_point);
        sums[v][0] = sums[v][1] = hn::Zero(d);
      });
      for (const int64_t end = std::min(k + b.block, b.depth); k < end; k += kTerms, words += kCompactPanel) {
        fetch_ahead(words);
        unrolled<kTerms>([&](int term) HWY_ATTR {
          unrolled<kVectors>([&](int v) HWY_ATTR {
            const FloatVector factor = weight(b, hn::LoadU(WordTag(), words + v * kLanes), term, zeros[v]);
            sums[v][term % 2] = hn::MulAdd(hn::Set(d, a[k + term]), factor, sums[v][term % 2]);
          });
        });
      }
      unrolled<kVectors>([&](int v) HWY_ATTR {
        const FloatVector scale = load_values(b.scales, index + v * kLanes, 1);
        totals[v] = hn::MulAdd(hn::Add(sums[v][0], sums[v][1]), scale, totals[v]);
      });
    }
    unrolled<kVectors>([&](int v) HWY_ATTR { store_sums(totals[v], c, 0, column + v * kLanes, b.columns); });
  }

  // One vector of columns, into rows that are `stride` apart.
  static HWY_FLATTEN void decode(const CompactMatrix& b, Range depth, int64_t column, float* target,
                                 int64_t stride) {
    const int64_t lane = column % kCompactPanel;
    const uint32_t* words =
        b.words + (column - lane) * b.column_words() + depth.begin / kTerms * kCompactPanel + lane;
    const int64_t first_index = (column - lane) * b.blocks() + lane;
    for (int64_t k = depth.begin, block = k / b.block; k < depth.end; ++block) {
      const int64_t index = first_index + block * kCompactPanel;
      fetch_ahead(b.scales, index);
      const FloatVector zero = load_values(b.zero_points, index, b.zero_point);
      const FloatVector scale = load_values(b.scales, index, 1);
      for (const int64_t end = std::min((block + 1) * b.block, depth.end); k < end; words += kCompactPanel) {
        fetch_ahead(words);
        const Codes codes = hn::LoadU(WordTag(), words);
        const auto store = [&](int term) HWY_ATTR {
          const FloatVector value = weight(b, codes, term, zero);
          hn::StoreU(kBits >= 16 ? value : hn::Mul(value, scale), FloatTag(), target);
          target += stride;
        };
        if (end - k >= kTerms) {
          unrolled<kTerms>(store);
        } else {
          for (int term = 0; term < end - k; ++term) store(term);
        }
        k += kTerms;
      }
    }
  }
};

template <class Visit>
void with_decoder(Coding coding, const Visit& visit) {
  switch (coding) {
    case Coding::Int4:
      return visit(Decoder<Coding::Int4>());
    case Coding::Int8:
      return visit(Decoder<Coding::Int8>());
    case Coding::Table4:
      return visit(Decoder<Coding::Table4>());
    case Coding::Float16:
      return visit(Decoder<Coding::Float16>());
    case Coding::BFloat16:
      return visit(Decoder<Coding::BFloat16>());
    case Coding::Float32:
      return visit(Decoder<Coding::Float32>());
  }
}

void multiply_decoding(const float* a, const CompactMatrix& b, Range columns, const GemmOutput& c) {
  with_decoder(b.coding, [&](auto decoder) {
    for (int64_t column = columns.begin; column < columns.end; column += kCompactPanel)
      decoder.multiply_panel(a, b, column, c);
  });
}

void decode_block(const CompactMatrix& b, Range depth, Range columns, float* memory) {
  const int64_t width = kernels::panel_format().width;
  const int64_t padded = round_up(columns.size(), kernels::panel_format().lanes);
  with_decoder(b.coding, [&](auto decoder) {
    for (int64_t first = 0; first < padded; first += width) {
      const int64_t stride = std::min(width, padded - first);
      for (int64_t i = 0; i < stride; i += kLanes)
        decoder.decode(b, depth, columns.begin + first + i, memory + first * depth.size() + i, stride);
    }
  });
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(multiply_decoding);
HWY_EXPORT(decode_block);

void multiply_decoding(const float* a, const CompactMatrix& b, Range columns, const GemmOutput& c) {
  HWY_DYNAMIC_DISPATCH(multiply_decoding)(a, b, columns, c);
}

void decode_block(const CompactMatrix& b, Range depth, Range columns, float* memory) {
  HWY_DYNAMIC_DISPATCH(decode_block)(b, depth, columns, memory);
}

}  // namespace onnxrun::kernels
#endif
