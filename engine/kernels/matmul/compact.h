// Products of float32 rows with weights that stay in 4, 8 or 16 bits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/shape.h"
#include "kernels/matmul/gemm.h"

namespace onnxrun::kernels {

// What the code of a weight means.
enum class Coding {
  Int4,    // (code - zero point) * scale
  Int8,    // the same
  Table4,  // table[code] * scale
  Float16,
  BFloat16,
  Float32,
};

constexpr int64_t code_bits(Coding coding) {
  constexpr std::array kBits{4, 8, 4, 16, 16, 32};
  return kBits[static_cast<size_t>(coding)];
}

// Every part of a compact matrix is a series of panels, each of which holds this many columns, row after row.
inline constexpr int64_t kCompactPanel = 16;

// The terms of a sum that are quantised and multiplied together.
inline constexpr int64_t kGroupTerms = 32;

// A number for each block of each column.
struct BlockValues {
  const std::byte* data = nullptr;
  DataType dtype = DataType::Undefined;  // uint8, float16, bfloat16 or float32

  int64_t width() const { return dtype == DataType::Float32 ? 4 : dtype == DataType::UInt8 ? 1 : 2; }
};

// It does not own its memory.
struct CompactMatrix {
  Coding coding = Coding::Int4;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t block = 0;  // the rows that share a scale: a multiple of 8

  const uint32_t* words = nullptr;  // each has successive codes of one column, from the low bits up
  BlockValues scales;               // 1 if there are none
  BlockValues zero_points;          // `zero_point` if there are none
  int zero_point = 0;
  std::array<float, 16> table{};

  int64_t blocks() const { return ceil_div(depth, block); }
  int64_t column_words() const { return round_up(depth, kGroupTerms) * code_bits(coding) / 32; }
};

// `columns` start at a panel.
CompactMatrix slice(CompactMatrix b, Range columns);

// A matrix of unsigned bit fields as a file holds it, at any address.
struct FieldView {
  const std::byte* data = nullptr;
  int64_t bits = 8;  // 2, 4, 8, 16 or 32
  int64_t row_stride = 0;
  int64_t column_stride = 0;  // in fields
  bool high_first = false;    // of the two fields in a byte
  uint32_t offset = 0;        // added to each field, to make signed ones unsigned
};

// The items that a part of a compact matrix takes.
inline int64_t panel_items(int64_t rows, int64_t columns) {
  return checked_mul(rows, round_up(columns, kCompactPanel));
}

// Fills the words of a matrix that has the sizes and the coding of `b`.
void pack_codes(const FieldView& codes, const CompactMatrix& b, uint32_t* words);

// Fills its scales or its zero points. Fields of less than a byte take a whole one.
void pack_block_values(const FieldView& values, const CompactMatrix& b, std::byte* memory);

// Gives back the codes of one column, side by side. They fill whole bytes, which are 8-bit codes if
// `is_signed`.
void unpack_column(const CompactMatrix& b, int64_t column, bool is_signed, std::byte* codes);

// C = A B, where A has `rows` contiguous rows.
struct CompactProduct {
  enum class Method {
    Rows,      // a few rows each meet the codes, decoded in registers
    Panels,    // many rows meet blocks of B that are decoded into the cache
    Integers,  // A is rounded to 8 bits, block by block
  };

  CompactProduct(int64_t row_count, const CompactMatrix& matrix, bool may_quantize);

  size_t scratch_bytes() const;
  void operator()(const float* a, const GemmOutput& c, std::byte* scratch) const;  // on all threads

  int64_t rows;
  CompactMatrix b;
  Method method;
};

}  // namespace onnxrun::kernels
