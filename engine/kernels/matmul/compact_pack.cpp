// Packing the parts of a compact matrix into panels.
#include <algorithm>
#include <cstring>

#include "core/system/threads.h"
#include "kernels/matmul/compact.h"

namespace onnxrun::kernels {
namespace {

template <class T>
T read(const std::byte* data) {
  T value = 0;
  std::memcpy(&value, data, sizeof value);
  return value;
}

// The bits above the field's own are left for the caller to drop.
uint32_t field(const FieldView& view, int64_t row, int64_t column) {
  const int64_t bit = ((row * view.row_stride + column * view.column_stride) ^ view.high_first) * view.bits;
  const std::byte* data = view.data + bit / 8;
  if (view.bits == 32) return read<uint32_t>(data);
  if (view.bits == 16) return read<uint16_t>(data);
  return (read<uint8_t>(data) >> (bit % 8) & ((1U << view.bits) - 1)) + view.offset;
}

// Beyond the last column a panel holds zeros.
template <class T, class Item>
void fill_panels(int64_t rows, int64_t columns, T* items, const Item& item) {
  parallel_ranges(ceil_div(columns, kCompactPanel), rows * kCompactPanel, [&](int64_t begin, int64_t end) {
    T* next = items + begin * rows * kCompactPanel;
    for (int64_t first = begin * kCompactPanel; first < end * kCompactPanel; first += kCompactPanel) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = first; column < first + kCompactPanel; ++column)
          *next++ = column < columns ? static_cast<T>(item(row, column)) : 0;
      }
    }
  });
}

}  // namespace

void pack_codes(const FieldView& codes, const CompactMatrix& b, uint32_t* words) {
  const int64_t bits = code_bits(b.coding);
  const int64_t terms = 32 / bits;
  const bool has_words = codes.bits == bits && codes.row_stride == 1 && codes.column_stride * bits % 8 == 0 &&
                         !codes.high_first && codes.offset == 0;
  const int64_t whole_words = has_words ? b.depth / terms : 0;
  const int64_t column_bytes = codes.column_stride * bits / 8;
  fill_panels(b.column_words(), b.columns, words, [&](int64_t row, int64_t column) {
    if (row < whole_words) return read<uint32_t>(codes.data + column * column_bytes + row * sizeof(uint32_t));
    uint32_t word = 0;
    for (int64_t term = 0; term < std::min(terms, b.depth - row * terms); ++term)
      word |= (field(codes, row * terms + term, column) & (~0U >> (32 - bits))) << (term * bits);
    return word;
  });
}

void unpack_column(const CompactMatrix& b, int64_t column, bool is_signed, std::byte* codes) {
  constexpr uint32_t kSignBits = 0x80808080;
  const int64_t lane = column % kCompactPanel;
  const uint32_t* next = b.words + (column - lane) * b.column_words() + lane;
  const size_t bytes = b.depth * code_bits(b.coding) / 8;
  for (size_t at = 0; at < bytes; at += sizeof(uint32_t), next += kCompactPanel) {
    const uint32_t word = is_signed ? *next ^ kSignBits : *next;
    std::memcpy(codes + at, &word, std::min(sizeof word, bytes - at));
  }
}

void pack_block_values(const FieldView& values, const CompactMatrix& b, std::byte* memory) {
  const auto fill = [&](auto* items) {
    fill_panels(b.blocks(), b.columns, items,
                [&](int64_t row, int64_t column) { return field(values, row, column); });
  };
  if (values.bits == 32) return fill(reinterpret_cast<uint32_t*>(memory));
  if (values.bits == 16) return fill(reinterpret_cast<uint16_t*>(memory));
  fill(reinterpret_cast<uint8_t*>(memory));
}

}  // namespace onnxrun::kernels
