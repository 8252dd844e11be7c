// CompactLinear is Linear for constant weights that stay in 4, 8 or 16 bits. They are [depth, columns], or
// [columns, depth] with transB, and so are their scales and zero points, with a block in the place of its
// rows. With `packed_bits`, each byte of the weights and of integer zero points holds several, along the
// depth.
#include <algorithm>

#include "kernels/matmul/compact.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

using kernels::Coding;
using kernels::CompactMatrix;
using kernels::FieldView;

enum Input : size_t { kX, kCodes, kBias, kResidual, kScales, kZeroPoints };

struct PackedPart {
  std::shared_ptr<const Block> memory;
  DataType dtype = DataType::Undefined;

  kernels::BlockValues values() const { return {memory ? memory->data() : nullptr, dtype}; }
};

// How the node's constants hold the matrix.
struct Stored {
  bool transposed;
  int64_t packed_bits;
  bool high_first;

  int64_t field_bits(DataType dtype) const {
    return dtype == DataType::UInt8 && packed_bits != 0 ? packed_bits : 8 * size_of(dtype);
  }

  FieldView view(const Tensor& tensor) const {
    const DataType dtype = tensor.dtype();
    const int64_t bits = field_bits(dtype);
    const int64_t line = tensor.shape()[1] * size_of(dtype) * 8 / bits;
    return {.data = tensor.data(),
            .bits = bits,
            .row_stride = transposed ? 1 : line,
            .column_stride = transposed ? line : 1,
            .high_first = high_first && bits == 4,
            .offset = is_signed_integer(dtype) ? 1U << (bits_of(dtype) - 1) : 0};
  }

  void check(const OpContext& op, size_t index, std::string_view name, int64_t rows, int64_t columns) const {
    const TensorType& type = op.type(index);
    require(type.rank() == 2 && type.shape[transposed ? 0 : 1] == columns &&
                type.shape[transposed ? 1 : 0] * size_of(type.dtype) * 8 / field_bits(type.dtype) >= rows,
            "the {} are {}, but must hold {} values for each of {} columns", name, type, rows, columns);
  }
};

Coding coding_of(DataType dtype, int64_t packed_bits, bool has_table) {
  if (has_table) return Coding::Table4;
  if (is_half(dtype)) return dtype == DataType::Float16 ? Coding::Float16 : Coding::BFloat16;
  if (!is_integer(dtype) || size_of(dtype) != 1) refuse_type(dtype);
  return (packed_bits != 0 ? packed_bits : bits_of(dtype)) <= 4 ? Coding::Int4 : Coding::Int8;
}

// Scales of weights that were trained in bfloat16 often need no more bits than that.
bool is_exact_in_bfloat16(const Tensor& tensor) {
  if (tensor.dtype() != DataType::Float32) return false;
  for (const std::byte *low = tensor.data(), *end = low + tensor.bytes(); low != end; low += sizeof(float)) {
    if ((low[0] | low[1]) != std::byte{0}) return false;
  }
  return true;
}

PackedPart pack_values(const Tensor& tensor, const Stored& stored, const CompactMatrix& b) {
  DataType dtype = is_integer(tensor.dtype()) ? DataType::UInt8 : tensor.dtype();
  FieldView view = stored.view(tensor);
  if (is_exact_in_bfloat16(tensor)) {
    dtype = DataType::BFloat16;
    view = {view.data + size_of(dtype), 16, 2 * view.row_stride, 2 * view.column_stride};
  }
  const auto memory =
      std::make_shared<const Block>(kernels::panel_items(b.blocks(), b.columns) * size_of(dtype));
  kernels::pack_block_values(view, b, memory->data());
  return {memory, dtype};
}

PackedPart pack_codes(const Tensor& tensor, const Stored& stored, const CompactMatrix& b) {
  const auto memory =
      std::make_shared<const Block>(kernels::panel_items(b.column_words(), b.columns) * sizeof(uint32_t));
  kernels::pack_codes(stored.view(tensor), b, reinterpret_cast<uint32_t*>(memory->data()));
  return {memory};
}

void compact_linear(OpContext& op) {
  const auto table = op.attribute("table", std::vector<float>());
  const Stored stored{op.flag("transB"), op.attribute<int64_t>("packed_bits", 0), !table.empty()};
  const bool may_quantize = op.flag("may_quantize");
  const kernels::Activation activation;
  CompactMatrix b{.coding = coding_of(op.dtype(kCodes), stored.packed_bits, !table.empty()),
                  .depth = op.attribute<int64_t>("depth"),
                  .columns = op.shape(kCodes).at(stored.transposed ? 0 : 1),
                  .zero_point = static_cast<int>(op.attribute<int64_t>("zero_point", 0))};
  b.block = op.attribute("block_size", round_up(b.depth + 1, kernels::kGroupTerms));
  std::ranges::copy(table, b.table.begin());

  if (op.dtype(kX) != DataType::Float32) refuse_type(op.dtype(kX));
  Shape shape = op.shape(kX);
  require(!shape.empty() && shape.back() == b.depth, "an input of {} does not fit weights of {} by {}", shape,
          b.depth, b.columns);
  shape.back() = b.columns;
  stored.check(op, kCodes, "weights", b.depth, b.columns);
  if (op.has_input(kScales)) stored.check(op, kScales, "scales", b.blocks(), b.columns);
  if (op.has_input(kZeroPoints)) stored.check(op, kZeroPoints, "zero points", b.blocks(), b.columns);
  if (op.has_input(kBias)) {
    require(op.type(kBias) == TensorType{DataType::Float32, {b.columns}},
            "a bias of {} does not fit {} columns", op.type(kBias), b.columns);
  }
  if (op.has_input(kResidual) && op.node().inputs[kResidual] != op.node().inputs[kX]) op.in_place(kResidual);
  const int64_t rows = element_count(shape, 0, op.rank(kX) - 1);
  op.output(DataType::Float32, shape);
  op.flops(2.0 * rows * b.depth * b.columns);
  op.divisible_along(iota(op.rank(kX) - 1), {kX, kResidual});
  if (op.shapes_only()) return;

  const std::string form =
      format("compact {} by {} in blocks of {}, transposed {}, bits {}, table {}", b.depth, b.columns,
             b.block, stored.transposed, stored.packed_bits, stored.high_first);
  const auto packed = [&](size_t index, auto pack) {
    if (!op.has_input(index)) return PackedPart();
    return *op.packed<PackedPart>(index, format("{}, input {}", form, index),
                                  [&](const Tensor& tensor) { return pack(tensor, stored, b); });
  };
  const std::array parts{packed(kCodes, pack_codes), packed(kScales, pack_values),
                         packed(kZeroPoints, pack_values)};
  b.words = reinterpret_cast<const uint32_t*>(parts[0].memory->data());
  b.scales = parts[1].values();
  b.zero_points = parts[2].values();

  const kernels::CompactProduct product(rows, b, may_quantize);
  constexpr std::array kCodings{"int4", "int8", "table4", "float16", "bfloat16"};
  const bool quantizes = product.method == kernels::CompactProduct::Method::Integers;
  op.scratch(product.scratch_bytes());
  op.run(format("gemm {} by {}", quantizes ? "int8" : "float32", kCodings[static_cast<size_t>(b.coding)]),
         [product, activation, owners = parts](const Buffers& io) {
           product(io.in<float>(kX),
                   {io.out<float>(), product.b.columns, 1, io.in<float>(kBias), io.in<float>(kResidual),
                    activation},
                   io.scratch);
         });
}

const OperatorRows kRows{{"CompactLinear", 1, 6, compact_linear, Internal}};

}  // namespace
}  // namespace onnxrun
