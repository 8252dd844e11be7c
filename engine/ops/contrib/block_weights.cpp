// Weights that are quantised in blocks, each block with a scale of its own.
#include "ops/contrib/codes.h"

namespace onnxrun {
namespace {

// A product of input 0 with a [columns, depth] matrix, which the node's attributes N and K give.
struct Product {
  explicit Product(OpContext& context)
      : op(context),
        e(op),
        depth(op.attribute<int64_t>("K")),
        columns(op.attribute<int64_t>("N")),
        block(block_size(op)) {
    require(depth > 0 && columns > 0, "K and N are {} and {}, but must be positive", depth, columns);
    if (op.dtype(0) != DataType::Float32) refuse_type(op.dtype(0));
    require(op.dtype(1) == DataType::UInt8, "the weights must be uint8, but are {}", op.dtype(1));
    require(op.dtype(2) == op.dtype(0), "the input is {}, but the scales are {}", op.dtype(0), op.dtype(2));
  }

  void require_count(size_t index, std::string_view name, int64_t count) const {
    require(op.count(index) == count, "K = {}, N = {} and block_size = {} need {} {}, but there are {}",
            depth, columns, block, count, name, op.count(index));
  }

  // As [columns, width].
  ValueId matrix(size_t index, std::string_view name, int64_t width) {
    require_count(index, name, checked_mul(columns, width));
    return reshaped(e, e.input(index), {columns, width});
  }

  // The block that each of `count` successive weights is in.
  ValueId blocks_of(int64_t count) {
    return e("Div", {counting(e, e.constant(Tensor::scalar(count))), e.ints({block})});
  }

  ValueId wide(ValueId value) { return e.cast(value, DataType::Float32); }
  void finish(ValueId result) { e.finish({result}); }

  OpContext& op;
  Expansion e;
  int64_t depth;
  int64_t columns;
  int64_t block;
};

// What g_idx says, or nothing if it is left out or has the rows in their natural order.
Ints block_of_each_row(const OpContext& op, size_t index, const Product& product) {
  if (!op.has_input(index)) return {};
  Ints groups = op.ints(index);
  require(std::ssize(groups) >= product.depth, "g_idx has {} values, but K is {}", groups.size(),
          product.depth);
  groups.resize(product.depth);
  for (int64_t row = 0; row < product.depth; ++row) {
    if (groups[row] != row / product.block) return groups;
  }
  return {};
}

void matmul_nbits(OpContext& op) {
  enum Input : size_t { kA, kCodes, kScales, kZeroPoints, kGroups, kBias };
  require(op.attribute<int64_t>("weight_prepacked", 0) == 0,
          "the weights are packed for a GPU; export the model for a CPU");
  const bool quantizes = may_quantize(op);
  const int64_t bits = code_bits(op);
  const int64_t middle = int64_t{1} << (bits - 1);
  Product product(op);
  Expansion& e = product.e;
  const int64_t blocks = ceil_div(product.depth, product.block);
  const ValueId codes =
      product.matrix(kCodes, "bytes of weights", checked_mul(blocks, product.block * bits / 8));
  const ValueId scales = product.matrix(kScales, "scales", blocks);
  const bool packs_zero_points = op.has_input(kZeroPoints) && op.dtype(kZeroPoints) == DataType::UInt8;
  ValueId zero_points = kNoValue;
  if (op.has_input(kZeroPoints)) {
    if (!packs_zero_points) op.common_dtype(kScales, kZeroPoints + 1);
    zero_points =
        product.matrix(kZeroPoints, "zero points", packs_zero_points ? ceil_div(blocks * bits, 8) : blocks);
  }
  const ValueId a = e.input(kA);
  const ValueId bias = e.input(kBias);

  const bool is_constant =
      op.is_fixed(kCodes) && op.is_fixed(kScales) && (zero_points == kNoValue || op.is_fixed(kZeroPoints));
  const Ints groups = block_of_each_row(op, kGroups, product);
  if (is_constant && groups.empty()) {
    return product.finish(e("CompactLinear", {a, codes, bias, kNoValue, scales, zero_points},
                            {{"depth", product.depth},
                             {"block_size", product.block},
                             {"packed_bits", bits},
                             {"zero_point", middle},
                             {"may_quantize", int64_t{quantizes}}}));
  }
  const ValueId indices = groups.empty() ? product.blocks_of(product.depth) : e.ints(groups);
  const auto for_each_row = [&](ValueId values) {
    return e("Gather", {product.wide(values), indices}, {{"axis", int64_t{1}}});
  };
  const ValueId zeros =
      zero_points == kNoValue
          ? e.scalar(middle, DataType::Float32)
          : for_each_row(packs_zero_points ? unpacked(e, zero_points, 2, bits) : zero_points);
  const ValueId numbers = product.wide(sliced(e, unpacked(e, codes, 2, bits), 1, {0, product.depth}));
  const ValueId weights = e("Mul", {e("Sub", {numbers, zeros}), for_each_row(scales)});
  product.finish(plus(e, e("MatMul", {a, e.transpose(weights, {1, 0})}), bias));
}

// What bitsandbytes' codes stand for: a 4-bit float scaled to 1, or a quantile of the normal distribution.
std::vector<float> bnb4_table(int64_t type) {
  require(type == 0 || type == 1, "quant_type is {}, but must be 0 (FP4) or 1 (NF4)", type);
  if (type == 1) {
    return {-1.0F,        -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
            -0.09105004F, 0.0F,        0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
            0.44070983F,  0.562617F,   0.72295684F,  1.0F};
  }
  std::vector<float> table;
  for (const float sign : {1.0F, -1.0F}) {
    for (const float value : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F})
      table.push_back(sign * value / 12);
  }
  return table;
}

// The blocks run through the flattened matrix, and so may cross from one column to the next.
void matmul_bnb4(OpContext& op) {
  enum Input : size_t { kA, kCodes, kScales };
  op.ignore("training_mode");
  const bool transposed = op.flag("transB", true);
  const std::vector<float> table = bnb4_table(op.attribute<int64_t>("quant_type"));
  Product product(op);
  Expansion& e = product.e;
  const int64_t count = checked_mul(product.depth, product.columns);
  product.require_count(kCodes, "bytes of weights", ceil_div(count, 2));
  product.require_count(kScales, "scales", ceil_div(count, product.block));
  const ValueId a = e.input(kA);

  if (transposed && product.depth % product.block == 0 && op.is_fixed(kCodes) && op.is_fixed(kScales)) {
    const Ints by_column{product.columns, -1};
    return product.finish(e("CompactLinear",
                            {a, reshaped(e, e.input(kCodes), by_column), kNoValue, kNoValue,
                             reshaped(e, e.input(kScales), by_column)},
                            {{"depth", product.depth},
                             {"block_size", product.block},
                             {"packed_bits", int64_t{4}},
                             {"table", table}}));
  }
  const ValueId codes = unpacked(e, reshaped(e, e.input(kCodes), {-1}), 1, 4, /*high_first=*/true);
  const ValueId numbers = e(
      "Gather", {e.constant(Tensor::list(table)), e.cast(sliced(e, codes, 0, {0, count}), DataType::Int32)});
  const ValueId scales = e("Gather", {reshaped(e, e.input(kScales), {-1}), product.blocks_of(count)});
  const ValueId weights = reshaped(e, e("Mul", {numbers, scales}), {product.columns, product.depth});
  product.finish(e("MatMul", {a, transposed ? e.transpose(weights, {1, 0}) : weights}));
}

// Only the rows that are asked for are read and dequantised, so the table stays where the file has it.
void gather_block_quantized(OpContext& op) {
  enum Input : size_t { kData, kIndices, kScales, kZeroPoints };
  const int64_t rank = op.rank(kData);
  const int64_t gathered = normalize_axis(op.attribute<int64_t>("gather_axis", 0), rank);
  const int64_t blocked = normalize_axis(op.attribute<int64_t>("quantize_axis", 1), rank);
  const int64_t block = block_size(op, 128);
  const int64_t stated_bits = code_bits(op);
  const bool in_bytes = op.dtype(kData) == DataType::UInt8;
  const int64_t bits = in_bytes ? stated_bits : 8;
  require(bits == 8 || gathered != rank - 1, "packed codes cannot be gathered along their last axis");

  Shape blocks = op.shape(kData);
  blocks.back() *= 8 / bits;
  blocks[blocked] = ceil_div(blocks[blocked], block);
  require(op.count(kScales) == element_count(blocks),
          "data of {} in blocks of {} needs scales of {}, but has {}", op.shape(kData), block, blocks,
          op.shape(kScales));

  Expansion e(op);
  const bool gathers_first = gathered != blocked;
  const int64_t added = gathers_first ? op.rank(kIndices) - 1 : 0;
  const auto gather = [&](ValueId value) {
    return e("Gather", {value, e.input(kIndices)}, {{"axis", gathered}});
  };
  const auto rows = [&](ValueId value) { return gathers_first ? gather(value) : value; };
  const ValueId scales = rows(e.reshape(e.input(kScales), blocks));
  ValueId zero_points = kNoValue;
  if (op.has_input(kZeroPoints)) {
    Shape stored = blocks;
    stored.back() = ceil_div(stored.back() * bits, 8);
    zero_points = unpacked(e, rows(e.reshape(e.input(kZeroPoints), stored)), rank + added, bits);
    if (bits < 8) zero_points = sliced(e, zero_points, -1, {0, blocks.back()});
  } else if (in_bytes) {
    zero_points = e("Expand", {e.scalar(1 << (bits - 1), DataType::UInt8), e("Shape", {scales})});
  }
  const ValueId values =
      e("DequantizeLinear", {unpacked(e, rows(e.input(kData)), rank + added, bits), scales, zero_points},
        {{"axis", blocked > gathered ? blocked + added : blocked}, {"block_size", block}});
  e.finish({gathers_first ? values : gather(values)});
}

const OperatorRows kRows{
    {"com.microsoft.MatMulNBits", 1, 6, matmul_nbits, WidensHalves,
     "2-bit weights are held in 4 bits, and weights in the order of a g_idx in float32"},
    {"com.microsoft.MatMulBnb4", 1, 3, matmul_bnb4, WidensHalves,
     "held in float32 unless the blocks divide K"},
    {"com.microsoft.GatherBlockQuantized", 1, 4, gather_block_quantized, 0,
     "an index out of range is an error, and scales do not broadcast"},
};

}  // namespace
}  // namespace onnxrun
