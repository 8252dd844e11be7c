#include "ops/fused/compact_weights.h"

#include <algorithm>
#include <bit>

#include "core/convert.h"

namespace onnxrun {
namespace {

using namespace compact_input;
using kernels::Coding;
using kernels::CompactMatrix;
using kernels::FieldView;

struct PackedPart {
  std::shared_ptr<const Block> memory;
  DataType dtype = DataType::Undefined;

  kernels::BlockValues values() const { return {memory ? memory->data() : nullptr, dtype}; }
};

int64_t field_bits(const CompactParameters& stored, DataType dtype) {
  return dtype == DataType::UInt8 && stored.packed_bits != 0 ? stored.packed_bits : 8 * size_of(dtype);
}

// What makes signed codes unsigned.
uint32_t offset_of(DataType dtype) { return is_signed_integer(dtype) ? 1U << (bits_of(dtype) - 1) : 0; }

FieldView view_of(const CompactParameters& stored, const Tensor& tensor) {
  const int64_t bits = field_bits(stored, tensor.dtype());
  const int64_t line = tensor.shape()[1] * size_of(tensor.dtype()) * 8 / bits;
  return {.data = tensor.data(),
          .bits = bits,
          .row_stride = stored.transposed ? 1 : line,
          .column_stride = stored.transposed ? line : 1,
          .high_first = !stored.table.empty() && bits == 4,
          .offset = offset_of(tensor.dtype())};
}

Coding coding_of(const CompactParameters& stored, DataType dtype) {
  if (!stored.table.empty()) return Coding::Table4;
  if (dtype == DataType::Float32) return Coding::Float32;
  if (is_half(dtype)) return dtype == DataType::Float16 ? Coding::Float16 : Coding::BFloat16;
  if (!is_integer(dtype) || size_of(dtype) != 1) refuse_type(dtype);
  return std::min(field_bits(stored, dtype), bits_of(dtype)) <= 4 ? Coding::Int4 : Coding::Int8;
}

// Scales that were saved or trained in 16 bits need no more, whatever type they come in.
Tensor in_fewest_bits(const Tensor& tensor) {
  if (tensor.dtype() != DataType::Float32) return tensor;
  const Tensor values = tensor.aligned();
  uint32_t used = 0;
  for (const float value : values.values<float>()) used |= std::bit_cast<uint32_t>(value);
  constexpr int kSpareInBFloat16 = 16;
  constexpr int kSpareInFloat16 = 13;
  if (std::countr_zero(used) >= kSpareInBFloat16) return convert(values, DataType::BFloat16);
  if (std::countr_zero(used) < kSpareInFloat16) return tensor;
  const Tensor halves = convert(values, DataType::Float16);
  return convert(halves, DataType::Float32) == values ? halves : tensor;
}

PackedPart pack_values(const Tensor& given, const CompactParameters& stored, const CompactMatrix& b) {
  const Tensor tensor = in_fewest_bits(given);
  const DataType dtype = is_integer(tensor.dtype()) ? DataType::UInt8 : tensor.dtype();
  const auto memory =
      std::make_shared<const Block>(kernels::panel_items(b.blocks(), b.columns) * size_of(dtype));
  kernels::pack_block_values(view_of(stored, tensor), b, memory->data());
  return {memory, dtype};
}

PackedPart pack_codes(const Tensor& tensor, const CompactParameters& stored, const CompactMatrix& b) {
  const auto memory =
      std::make_shared<const Block>(kernels::panel_items(b.column_words(), b.columns) * sizeof(uint32_t));
  kernels::pack_codes(view_of(stored, tensor), b, reinterpret_cast<uint32_t*>(memory->data()));
  return {memory};
}

}  // namespace

const CompactParameters& CompactWeights::parameters(OpContext& op) {
  return op.parameters<CompactParameters>([&] {
    return CompactParameters{.depth = op.attribute<int64_t>("depth"),
                             .transposed = true,
                             .block = op.attribute<int64_t>("block_size", 0),
                             .packed_bits = op.attribute<int64_t>("packed_bits", 0),
                             .zero_point = op.attribute<int64_t>("zero_point", 0),
                             .table = op.attribute("table", std::vector<float>()),
                             .may_quantize = op.flag("may_quantize")};
  });
}

CompactWeights::CompactWeights(OpContext& op) {
  const CompactParameters& stored = parameters(op);
  const size_t along_columns = stored.transposed ? 0 : 1;
  const int64_t columns = op.shape(kCodes).at(along_columns);
  matrix_ = {.coding = coding_of(stored, op.dtype(kCodes)),
             .depth = stored.depth,
             .columns = columns,
             .block = stored.block != 0 ? stored.block : round_up(stored.depth + 1, kernels::kGroupTerms),
             .zero_point = static_cast<int>(stored.zero_point + offset_of(op.dtype(kCodes)))};
  std::ranges::copy(stored.table, matrix_.table.begin());

  const auto check = [&](size_t index, std::string_view name, int64_t rows) {
    if (!op.has_input(index)) return;
    const TensorType& type = op.type(index);
    if (type.dtype != DataType::Float32 && type.dtype != op.dtype(kCodes)) refuse_type(type.dtype);
    // Only the codes may be filled up, to whole blocks.
    const int64_t needed =
        ceil_div(checked_mul(rows, field_bits(stored, type.dtype)), 8 * size_of(type.dtype));
    const int64_t held =
        type.rank() == 2 && type.shape[along_columns] == columns ? type.shape[1 - along_columns] : -1;
    require(index == kCodes ? held >= needed : held == needed,
            "the {} are {}, but must hold {} values for each of {} columns", name, type, rows, columns);
  };
  check(kCodes, "weights", stored.depth);
  check(kScales, "scales", matrix_.blocks());
  check(kZeroPoints, "zero points", matrix_.blocks());
  if (op.has_input(kBias)) {
    require(op.dtype(kBias) == DataType::Float32 && op.count(kBias) == columns,
            "a bias of {} does not fit {} columns", op.type(kBias), columns);
  }
}

void CompactWeights::pack(OpContext& op) {
  const CompactParameters& stored = parameters(op);
  const auto packed = [&](size_t index, auto make) {
    if (!op.has_input(index)) return PackedPart();
    const std::string form =
        format("compact {} {} {} {} {} {}", index, stored.depth, index == kCodes ? 0 : stored.block,
               stored.transposed, stored.packed_bits, stored.table.size());
    return *op.packed<PackedPart>(index, form,
                                  [&](const Tensor& tensor) { return make(tensor, stored, matrix_); });
  };
  const PackedPart codes = packed(kCodes, pack_codes);
  const PackedPart scales = packed(kScales, pack_values);
  const PackedPart zero_points = packed(kZeroPoints, pack_values);
  memory_ = {codes.memory, scales.memory, zero_points.memory};
  matrix_.words = reinterpret_cast<const uint32_t*>(codes.memory->data());
  matrix_.scales = scales.values();
  matrix_.zero_points = zero_points.values();
}

std::string kernel_name(const kernels::CompactProduct& product) {
  constexpr std::array kCodings{"int4", "int8", "table4", "float16", "bfloat16", "float32"};
  return format("gemm {} by {}",
                product.method == kernels::CompactProduct::Method::Integers ? "int8" : "float32",
                kCodings[static_cast<size_t>(product.b.coding)]);
}

}  // namespace onnxrun
