// The microkernel: a tile of C stays in registers while rows of A meet a panel of B.
//
// It sees A and B as 32-bit words, and an `Arithmetic` says what those hold:
//   kTerms                        terms of a sum in each word
//   multiply_add(a, b, sum)       on vectors of words
//   words_of(a, stride, rows, n)  the first n terms of some rows of A, as Words
#if defined(ONNXRUN_KERNELS_GEMM_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_GEMM_TILE_INL_H
#undef ONNXRUN_KERNELS_GEMM_TILE_INL_H
#else
#define ONNXRUN_KERNELS_GEMM_TILE_INL_H
#endif

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "kernels/matmul/blocks.h"
#include "kernels/simd/epilogue-inl.h"
#include "kernels/simd/registers-inl.h"
#include "kernels/simd/unroll-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE::tile {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());

// Three quarters of the registers hold sums.
constexpr int64_t kTileVectors = kVectorRegisters * 3 / 4 / kTileRows;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;

// Memory that is fetched into the cache a few lines at a time, between multiplications.
struct Stream {
  const float* next = nullptr;
  int64_t lines = 0;  // for every line of A

  HWY_INLINE void fetch() {
    for (int64_t i = 0; i < lines; ++i, next += kLineFloats) __builtin_prefetch(next, 0, 2);
  }
};

struct Words {
  const float* data;
  int64_t stride;
};

struct Float32 {
  static constexpr int64_t kTerms = 1;

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
  static Words words_of(const float* a, int64_t stride, int64_t, int64_t) { return {a, stride}; }
};

// Where a tile's sums go.
struct Results {
  float* c;
  int64_t c_stride;
  float scale;
  const float* bias;
  const float* addend;
  bool clips;
  float low;
  float high;
  int64_t last_lanes = kLanes;  // of each row's last vector, where kMasksCheaply

  void set_clip(const SplitActivation& activation) {
    clips = activation.clips();
    low = activation.low;
    high = activation.high;
  }
};

// Tiles side by side, one for each of some panels of equal width.
struct Tiles : Results {
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t depth;
  int64_t panels;
  int64_t panel_stride;

  Stream next_a;
  Stream next_b;  // for the first panel
  Stream other;
};

// `a(row)` is that row's term.
template <class Arithmetic, int kRows, int kVectors, class Term>
HWY_INLINE void add_term(const Term& a, const float* b, Vector (&sums)[kRows][kVectors]) {
  const Tag d;
  Vector factors[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    factors[v] = hn::LoadU(d, b + v * kLanes);
    // A vector is a whole line here, and the hardware alone does not keep up.
    if constexpr (kLanes == kLineFloats) __builtin_prefetch(b + (8 * kVectors + v) * kLanes);
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const Vector value = hn::Set(d, a(r));
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = Arithmetic::multiply_add(value, factors[v], sums[r][v]);
  }
}

// Four terms of each row come in one load. `row(r)` points at the first of them.
template <int kRows, int kVectors, class Row>
HWY_INLINE void add_four_terms_by_lane(const Row& row, const float* b, Vector (&sums)[kRows][kVectors]) {
  Vector terms[kRows];
  for_each_sum<kRows, 1>([&](int r, int) HWY_ATTR { terms[r] = hn::LoadU(Tag(), row(r)); });
  const auto add_lane = [&]<int kLane>() HWY_ATTR {
    for_each_sum<1, kVectors>([&](int, int v) HWY_ATTR {
      const Vector factor = hn::LoadU(Tag(), b + (kLane * kVectors + v) * kLanes);
      for_each_sum<kRows, 1>(
          [&](int r, int) HWY_ATTR { sums[r][v] = multiply_add_lane<kLane>(terms[r], factor, sums[r][v]); });
    });
  };
  add_lane.template operator()<0>();
  add_lane.template operator()<1>();
  add_lane.template operator()<2>();
  add_lane.template operator()<3>();
}

template <int kRows, int kVectors>
HWY_INLINE void store_sums(const Results& tiles, int64_t column, Vector (&sums)[kRows][kVectors]) {
  const Tag d;
  const int64_t stride = tiles.c_stride;
  const Vector scale = hn::Set(d, tiles.scale);
  const auto is_masked = [](int v) { return kMasksCheaply && v == kVectors - 1; };
  const auto last = hn::FirstN(d, tiles.last_lanes);
  const auto load = [&](const float* row, int v) HWY_ATTR {
    return is_masked(v) ? hn::MaskedLoad(last, d, row + v * kLanes) : hn::LoadU(d, row + v * kLanes);
  };
  if (const float* bias = tiles.bias) {
    for_each_sum<kRows, kVectors>(
        [&](int r, int v) HWY_ATTR { sums[r][v] = hn::MulAdd(sums[r][v], scale, load(bias + column, v)); });
  } else {
    for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Mul(sums[r][v], scale); });
  }
  if (const float* addend = tiles.addend) {
    for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
      sums[r][v] = hn::Add(sums[r][v], load(addend + column + r * stride, v));
    });
  }
  if (tiles.clips) {
    for_each_sum<kRows, kVectors>([&](int r, int v)
                                      HWY_ATTR { sums[r][v] = clip(d, sums[r][v], tiles.low, tiles.high); });
  }
  float* const c = tiles.c + column;
  for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
    float* const target = c + r * stride + v * kLanes;
    is_masked(v) ? hn::BlendedStore(sums[r][v], last, d, target) : hn::StoreU(sums[r][v], d, target);
  });
}

template <class Arithmetic, int kRows, int kVectors>
HWY_FLATTEN void multiply_tiles(Tiles& tiles) {
  constexpr int64_t kWidth = kVectors * kLanes;
  constexpr int64_t kUnrolled = 4;
  const int64_t a_stride = tiles.a_stride;
  for (int64_t panel = 0; panel < tiles.panels; ++panel) {
    Vector sums[kRows][kVectors];
    for_each_sum<kRows, kVectors>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Zero(Tag()); });

    const float* a = tiles.a;
    const float* b = tiles.b + panel * tiles.panel_stride;
    const float* const end = a + tiles.depth;
    Stream next_b{tiles.next_b.next + panel * tiles.panel_stride, tiles.next_b.lines};
    while (end - a >= kLineFloats) {
      tiles.next_a.fetch();
      next_b.fetch();
      tiles.other.fetch();
      for (const float* const line_end = a + kLineFloats; a != line_end;
           a += kUnrolled, b += kUnrolled * kWidth) {
        if constexpr (kMultipliesByLane && std::is_same_v<Arithmetic, Float32>) {
          add_four_terms_by_lane([&](int r) { return a + r * a_stride; }, b, sums);
        } else {
#pragma GCC unroll 4
          for (int k = 0; k < kUnrolled; ++k)
            add_term<Arithmetic>([&](int r) { return a[r * a_stride + k]; }, b + k * kWidth, sums);
        }
      }
    }
    for (; a != end; ++a, b += kWidth) add_term<Arithmetic>([&](int r) { return a[r * a_stride]; }, b, sums);
    store_sums(tiles, panel * kWidth, sums);
  }
}

// A few rows wait for B, and memory gives several streams faster than one. So they cross several panels at
// once.
template <class Arithmetic, int kRows, int kPanels>
HWY_FLATTEN void multiply_abreast(Tiles& tiles) {
  Vector sums[kPanels][kRows][kTileVectors];
  for_each_sum<kPanels * kRows, kTileVectors>(
      [&](int i, int v) HWY_ATTR { sums[i / kRows][i % kRows][v] = hn::Zero(Tag()); });
  for (int64_t k = 0; k < tiles.depth; ++k) {
    for_each_sum<kPanels, 1>([&](int panel, int) HWY_ATTR {
      add_term<Arithmetic>([&](int r) { return tiles.a[r * tiles.a_stride + k]; },
                           tiles.b + panel * tiles.panel_stride + k * kPanelWidth, sums[panel]);
    });
  }
  for_each_sum<kPanels, 1>([&](int panel, int)
                               HWY_ATTR { store_sums(tiles, panel * kPanelWidth, sums[panel]); });
}

using TileKernel = void (*)(Tiles&);

template <class Arithmetic, size_t... kIndices>
constexpr std::array<TileKernel, sizeof...(kIndices)> list_kernels(std::index_sequence<kIndices...>) {
  return {multiply_tiles<Arithmetic, kIndices / kTileVectors + 1, kIndices % kTileVectors + 1>...};
}

template <class Arithmetic>
TileKernel kernel_for(int64_t rows, int64_t vectors) {
  static constexpr auto kKernels =
      list_kernels<Arithmetic>(std::make_index_sequence<kTileRows * kTileVectors>());
  return kKernels[(rows - 1) * kTileVectors + vectors - 1];
}

// A tile that overhangs C is computed in a buffer.
template <class Tile>
void multiply_ragged_tile(void (*kernel)(Tile&), const Tile& tile, int64_t rows, int64_t columns) {
  HWY_ALIGN float buffer[kTileRows][kPanelWidth];
  Tile inner = tile;
  inner.c = buffer[0];
  inner.c_stride = kPanelWidth;
  inner.bias = inner.addend = nullptr;
  inner.clips = false;
  kernel(inner);

  const Tag d;
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t at = r * tile.c_stride + i;
      Vector sum = hn::Load(d, buffer[r] + i);
      if (tile.bias != nullptr) sum = hn::Add(sum, hn::LoadN(d, tile.bias + i, columns - i));
      if (tile.addend != nullptr) sum = hn::Add(sum, hn::LoadN(d, tile.addend + at, columns - i));
      store_first(clip(d, sum, tile.low, tile.high), tile.c + at, columns - i);
    }
  }
}

// For a kernel of exactly that many rows.
template <class Tile>
HWY_INLINE void multiply_columns(void (*kernel)(Tile&), Tile& tile, int64_t rows, int64_t columns) {
  if (!kMasksCheaply && columns % kLanes != 0) return multiply_ragged_tile(kernel, tile, rows, columns);
  tile.last_lanes = (columns - 1) % kLanes + 1;
  kernel(tile);
  tile.last_lanes = kLanes;
}

// The last two tiles share their rows evenly, since one or two rows cannot keep the multipliers busy.
inline int64_t rows_of_next_tile(int64_t left) {
  return left <= kTileRows ? left : left < 2 * kTileRows - 3 ? (left + 1) / 2 : kTileRows;
}

// A block of B stays in the L2 cache while each row of tiles crosses it.
template <class Arithmetic>
void multiply(int64_t rows, const float* a, int64_t a_stride, const PackedMatrix& b, Range terms,
              const GemmOutput& c, const Lookahead& lookahead) {
  Arithmetic arithmetic;
  const Range depth{terms.begin / Arithmetic::kTerms, ceil_div(terms.end, Arithmetic::kTerms)};
  const bool is_last = depth.end == b.words();
  const SplitActivation activation = is_last ? SplitActivation(c.activation) : SplitActivation();
  const GemmOutput output =
      depth.begin == 0 ? c : GemmOutput{.data = c.data, .stride = c.stride, .addend = c.data};

  const int64_t padded_columns = round_up(b.columns, kLanes);
  const int64_t whole_columns = b.columns / kPanelWidth * kPanelWidth;
  const int64_t block_width = rows <= kStreamingRows ? b.columns : block_columns(depth.size(), kPanelWidth);
  const int64_t tile_rows = ceil_div(rows, kTileRows);
  const int64_t fetches = depth.size() / kLineFloats;  // in each tile
  const int64_t other_lines =
      ceil_div(std::ssize(lookahead.other),
               kLineFloats * (fetches * tile_rows * ceil_div(b.columns, kPanelWidth)) + 1);

  Tiles tiles{{.c_stride = c.stride, .scale = c.scale}};
  tiles.set_clip(activation);
  tiles.depth = depth.size();
  tiles.panel_stride = kPanelWidth * b.words();
  tiles.other = {lookahead.other.data(), other_lines};
  for (int64_t first = 0; first < b.columns; first += block_width) {
    const int64_t end = std::min(first + block_width, b.columns);
    // Rows that lie far apart share cache sets, and fetching more of them would evict those in use.
    const bool fetches_a = lookahead.a && a_stride < terms.size() + kLineFloats;
    const int64_t a_lines =
        fetches_a ? ceil_div(kTileRows * Arithmetic::kTerms, ceil_div(end - first, kPanelWidth)) : 0;
    const int64_t b_lines =
        lookahead.b && tile_rows > 1 ? ceil_div(std::min(kPanelWidth, padded_columns), tile_rows) : 0;
    const int64_t to_next_block = end < b.columns ? block_width * b.words()
                                  : is_last       ? (padded_columns - first) * b.words()
                                                  : depth.size() * kPanelWidth - first * b.words();

    for (int64_t row = 0, fetched = 0; row < rows; fetched += b_lines * fetches * kLineFloats) {
      const int64_t count = rows_of_next_tile(rows - row);
      const Words left = arithmetic.words_of(a + row * a_stride, a_stride, count, terms.size());
      tiles.a = left.data;
      tiles.a_stride = left.stride;
      tiles.next_a = {a + (row + count) * a_stride, a_lines};
      const auto aim = [&](int64_t column, int64_t panels, int64_t width) {
        const GemmOutput part = offset(output, row, column);
        tiles.b = b.data + column * b.words() + depth.begin * width;
        tiles.panels = panels;
        tiles.next_b = {tiles.b + to_next_block + fetched, fetched < depth.size() * width ? b_lines : 0};
        tiles.c = part.data;
        tiles.bias = part.bias;
        tiles.addend = part.addend;
      };
      int64_t next = first;
      while (rows <= kStreamingRows && next + 2 * kPanelWidth <= whole_columns) {
        constexpr std::array kKernels{multiply_abreast<Arithmetic, 1, 2>, multiply_abreast<Arithmetic, 2, 2>,
                                      multiply_abreast<Arithmetic, kStreamingRows, 2>};
        const int64_t panels = rows == 1 && next + 4 * kPanelWidth <= whole_columns ? 4 : 2;
        aim(next, panels, kPanelWidth);
        panels == 4 ? multiply_abreast<Arithmetic, 1, 4>(tiles) : kKernels[rows - 1](tiles);
        next += panels * kPanelWidth;
      }
      if (next < whole_columns) {
        aim(next, (std::min(end, whole_columns) - next) / kPanelWidth, kPanelWidth);
        kernel_for<Arithmetic>(count, kTileVectors)(tiles);
      }
      if (const int64_t rest = end - whole_columns; rest > 0) {
        aim(whole_columns, 1, round_up(rest, kLanes));
        multiply_columns(kernel_for<Arithmetic>(count, ceil_div(rest, kLanes)), tiles, count, rest);
      }
      if (activation.has_rest()) {
        kernels::activate_rows(activation.rest, c.data + row * c.stride + first, count, c.stride,
                               end - first);
      }
      row += count;
    }
  }
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#endif
