// Packs the right-hand matrix of an 8-bit product, and chooses its scheme.
#include <array>
#include <cstring>

#include "core/system/storage.h"
#include "kernels/matmul/int8_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/int8_pack.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/matmul/int8_signed-inl.h"
#include "kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kQuadBytes = kPanel * kQuad;  // one quad of each column

// The panel's bytes in their packed order, unsigned. Beyond the matrix they equal `zeros`, which it also
// sets.
void lay_out_panel(const ByteMatrix& matrix, int64_t first, uint8_t* quads, int32_t* zeros) {
  const int64_t width = std::min(kPanel, matrix.columns - first);
  const int64_t depth = matrix.depth;
  const uint8_t flip = matrix.flip();
  const auto place = [&](int64_t row, int64_t column) -> uint8_t& {
    return quads[row / kQuad * kQuadBytes + column * kQuad + row % kQuad];
  };
  int64_t done = 0;
  for (; !matrix.transposed && done + kQuad <= depth; done += kQuad) {
    const auto line = [&](int64_t row) HWY_ATTR {
      return hn::Xor(load_panel(matrix.data + (done + row) * matrix.columns + first, width),
                     hn::Set(kPanelBytes, flip));
    };
    hn::StoreInterleaved4(line(0), line(1), line(2), line(3), kPanelBytes, &place(done, 0));
  }
  const int64_t taps = matrix.taps;
  const int64_t channels = depth / taps;
  for (int64_t column = 0; column < kPanel; ++column) {
    // Columns beyond the matrix take any zero point that adds no work.
    zeros[column] = matrix.unsigned_zero(first + std::min(column, width - 1));
    if (column < width && matrix.transposed) {
      const uint8_t* source = matrix.data + (first + column) * depth;
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t channel = 0; channel < channels; ++channel)
          place(tap * channels + channel, column) = source[channel * taps + tap] ^ flip;
      }
    } else if (column < width) {
      for (int64_t row = done; row < depth; ++row)
        place(row, column) = matrix.data[row * matrix.columns + first + column] ^ flip;
    }
    for (int64_t row = column < width ? depth : 0; row < round_up(depth, kByteStep); ++row)
      place(row, column) = static_cast<uint8_t>(zeros[column]);
  }
}

// One vector of quads less their zero points. Each 16-bit lane has a pair, whose products add up in that
// lane.
struct Pairs {
  Halves even;
  Halves odd;

  HWY_INLINE Halves positive() const {
    return hn::Add(hn::Max(even, hn::Zero(kHalves)), hn::Max(odd, hn::Zero(kHalves)));
  }
  HWY_INLINE Halves negative() const { return hn::Sub(positive(), hn::Add(even, odd)); }
  HWY_INLINE Bytes bytes() const {
    return hn::BitCast(kBytes, hn::Or(hn::And(even, hn::Set(kHalves, 0xFF)), hn::ShiftLeft<8>(odd)));
  }
};

HWY_INLINE Pairs load_pairs(const uint8_t* quads, const int32_t* zeros, int64_t vector) {
  const Words zero = hn::LoadU(kWords, zeros + vector * kWordLanes);
  const Halves twice = hn::BitCast(kHalves, hn::Or(zero, hn::ShiftLeft<16>(zero)));
  const Bytes bytes = hn::LoadU(kBytes, quads + vector * kByteLanes);
  return {hn::Sub(even_bytes(bytes), twice), hn::Sub(odd_bytes(bytes), twice)};
}

// What the weights of a run add up to in each lane, by sign.
class Load {
 public:
  HWY_INLINE Load()
      : positive_{hn::Zero(kHalves), hn::Zero(kHalves)}, negative_{hn::Zero(kHalves), hn::Zero(kHalves)} {}

  // Takes the quad unless some inputs could then overflow 16 bits.
  HWY_INLINE bool take(const Pairs (&pairs)[2]) {
    Load more = *this;
    for (int v = 0; v < 2; ++v) {
      more.positive_[v] = hn::Add(positive_[v], pairs[v].positive());
      more.negative_[v] = hn::Add(negative_[v], pairs[v].negative());
    }
    const Halves most =
        hn::Max(hn::Max(more.positive_[0], more.positive_[1]), hn::Max(more.negative_[0], more.negative_[1]));
    if (!hn::AllTrue(kHalves, hn::Lt(most, hn::Set(kHalves, 128)))) return false;
    *this = more;
    return true;
  }

 private:
  Halves positive_[2];
  Halves negative_[2];
};

// Appends the quad in as many parts as it takes for each to be safe alone.
void spill(int64_t quad, Pairs (&pairs)[2], std::vector<int32_t>& spills) {
  for (bool last = false; !last;) {
    last = Load().take(pairs);
    spills.push_back(static_cast<int32_t>(quad));
    for (Pairs& rest : pairs) {
      const Halves limit = hn::Set(kHalves, last ? 127 : 63);
      const Pairs part{hn::Clamp(rest.even, hn::Neg(limit), limit),
                       hn::Clamp(rest.odd, hn::Neg(limit), limit)};
      rest = {hn::Sub(rest.even, part.even), hn::Sub(rest.odd, part.odd)};
      spills.resize(spills.size() + kWordLanes);
      hn::StoreU(hn::BitCast(kWords, part.bytes()), kWords, &spills[spills.size() - kWordLanes]);
    }
  }
}

// Centres a panel that has been laid out, and moves the quads that their runs cannot take to `spills`.
void make_small(uint8_t* quads, int64_t count, const int32_t* zeros, int64_t run,
                std::vector<int32_t>& spills) {
  for (int64_t first = 0; first < count; first += run) {
    Load load;
    for (int64_t quad = first; quad < std::min(count, first + run); ++quad) {
      uint8_t* at = quads + quad * kQuadBytes;
      Pairs pairs[2] = {load_pairs(at, zeros, 0), load_pairs(at, zeros, 1)};
      if (load.take(pairs)) {
        hn::StoreU(pairs[0].bytes(), kBytes, at);
        hn::StoreU(pairs[1].bytes(), kBytes, at + kByteLanes);
      } else {
        spill(quad, pairs, spills);
        std::memset(at, 0, kQuadBytes);
      }
    }
  }
}

void pack_panel(const ByteMatrix& matrix, ByteScheme scheme, int64_t first, uint8_t* quads, int32_t* sums,
                int32_t* zeros, std::vector<int32_t>* spills) {
  const int64_t count = round_up(matrix.depth, kByteStep) / kQuad;
  lay_out_panel(matrix, first, quads, zeros);
  for (int64_t vector = 0; vector < 2; ++vector) {
    Words total = hn::Zero(kWords);
    for (int64_t quad = 0; quad < count; ++quad) {
      const Pairs pairs = load_pairs(quads + quad * kQuadBytes, zeros, vector);
      total = add_pairs(total, hn::Add(pairs.even, pairs.odd), hn::Set(kHalves, 1));
    }
    hn::StoreU(total, kWords, sums + vector * kWordLanes);
  }
  if (scheme.kind == ByteScheme::Kind::SmallWeights) {
    make_small(quads, count, zeros, scheme.run, *spills);
    spills->shrink_to_fit();
    std::fill_n(zeros, kPanel, 0);
  } else if (!scheme.sums_in_16_bits()) {
    for (uint8_t* at = quads; at < quads + count * kQuadBytes; at += kByteLanes)
      hn::StoreU(hn::Xor(hn::LoadU(kBytes, at), hn::Set(kBytes, 0x80)), kBytes, at);
    for (int64_t column = 0; column < kPanel; ++column) zeros[column] -= 0x80;
  }
#if ONNXRUN_SIGNED_BYTES
  if (scheme.kind == ByteScheme::Kind::Octets) signed_tiles::arrange_octets(quads, count * kQuad);
#endif
}

// Counts the instructions that a vector of quads takes, on a sample of the panels.
ByteScheme choose_scheme(const ByteMatrix& matrix) {
  constexpr int64_t kSamples = 3;
  constexpr double kSpillCost = 4;
  ByteScheme best = general_byte_scheme();
  const int64_t count = round_up(matrix.depth, kByteStep) / kQuad;
  const int64_t panels = ceil_div(matrix.columns, kPanel);
  if (!best.sums_in_16_bits() || count == 0 || panels == 0) return best;

  const int64_t samples = std::min(panels, kSamples);
  const int64_t size = count * kQuadBytes;
  std::vector<uint8_t> quads(samples * size);
  int32_t zeros[kSamples][kPanel];
  for (int64_t i = 0; i < samples; ++i)
    lay_out_panel(matrix, panels * i / samples * kPanel, &quads[i * size], zeros[i]);

  double least = 3.1 + 14.0 / static_cast<double>(matrix.columns);  // the inputs must be searched
  for (const int64_t run : {2, 3, 4, 6, 8, 16, 32}) {
    std::vector<uint8_t> copy = quads;
    std::vector<int32_t> spills;
    for (int64_t i = 0; i < samples; ++i) make_small(&copy[i * size], count, zeros[i], run, spills);
    const double spilled =
        static_cast<double>(spills.size()) / static_cast<double>((kPanel + 1) * samples * count);
    const double cost = 2 + 1.5 / static_cast<double>(run) + kSpillCost * spilled;
    if (cost >= least) break;
    least = cost;
    best = {ByteScheme::Kind::SmallWeights, run};
  }
  return best;
}

int64_t panel_width() { return kPanel; }

ByteScheme general_scheme() {
  using enum ByteScheme::Kind;
#if ONNXRUN_SIGNED_BYTES
  return {can_add_octets() ? Octets : can_add_signed_quads() ? SignedQuads : Widening};
#else
  return {can_add_quads() ? Quads : SmallInputs};
#endif
}

std::vector<ByteScheme> all_schemes() {
  using enum ByteScheme::Kind;
  std::vector<ByteScheme> schemes;
#if ONNXRUN_SIGNED_BYTES
  schemes.push_back({Widening});
  if (can_add_signed_quads()) schemes.push_back({SignedQuads});
  if (can_add_octets()) schemes.push_back({Octets});
#else
  if (kMultipliesPairs) schemes = {{SmallInputs}, {SmallWeights, 2}, {SmallWeights, 8}};
  if (can_add_quads()) schemes.push_back({Quads});
#endif
  return schemes;
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(pack_panel);
HWY_EXPORT(choose_scheme);
HWY_EXPORT(panel_width);
HWY_EXPORT(general_scheme);
HWY_EXPORT(all_schemes);

const char* ByteScheme::name() const {
  constexpr std::array kNames{"quads", "small_weights", "small_inputs", "widening", "signed_quads", "octets"};
  return kNames[static_cast<size_t>(kind)];
}

ByteScheme general_byte_scheme() { return HWY_DYNAMIC_DISPATCH(general_scheme)(); }

ByteScheme best_byte_scheme(const ByteMatrix& matrix) { return HWY_DYNAMIC_DISPATCH(choose_scheme)(matrix); }

std::vector<ByteScheme> byte_schemes() { return HWY_DYNAMIC_DISPATCH(all_schemes)(); }

int64_t byte_panel_width() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }

int64_t packed_bytes_size(int64_t depth, int64_t columns) {
  const int64_t each = round_up(depth, kByteStep) + 2 * int64_t{sizeof(int32_t)};
  return round_up(checked_mul(round_up(columns, byte_panel_width()), each), kAlignment);
}

PackedBytes pack_bytes(const ByteMatrix& matrix, ByteScheme scheme, std::byte* memory) {
  const int64_t width = byte_panel_width();
  const int64_t panels = ceil_div(matrix.columns, width);
  const int64_t panel_bytes = width * round_up(matrix.depth, kByteStep);
  auto* quads = reinterpret_cast<uint8_t*>(memory);
  auto* sums = reinterpret_cast<int32_t*>(memory + panels * panel_bytes);
  int32_t* zeros = sums + panels * width;
  PackedBytes packed{scheme, quads, sums, zeros};
  if (scheme.kind == ByteScheme::Kind::SmallWeights) packed.spills.resize(panels);
  parallel_ranges(panels, panel_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      HWY_DYNAMIC_DISPATCH(pack_panel)
      (matrix, scheme, panel * width, quads + panel * panel_bytes, sums + panel * width,
       zeros + panel * width, packed.spills.empty() ? nullptr : &packed.spills[panel]);
    }
  });
  if (std::all_of(zeros, zeros + matrix.columns, [](int32_t zero) { return zero == 0; }))
    packed.zeros = nullptr;
  return packed;
}

ByteWeights pack_column_groups(const ByteMatrix& matrix, int64_t groups, ByteScheme scheme,
                               std::byte* memory) {
  ByteWeights weights{memory};
  ByteMatrix part = matrix;
  part.columns /= groups;
  for (int64_t group = 0; group < groups; ++group) {
    weights.matrices.push_back(
        pack_bytes(part, scheme, memory + group * packed_bytes_size(part.depth, part.columns)));
    part.data += part.columns * part.depth;
    if (part.zero_point_per_column) part.zero_points += part.columns;
  }
  return weights;
}

}  // namespace onnxrun::kernels
#endif
