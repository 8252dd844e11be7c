// DepthToSpace and SpaceToDepth, which trade channels for square blocks of pixels.
#include "core/system/threads.h"
#include "kernels/copy/strided_copy.h"
#include "ops/expansion.h"

namespace onnxrun {
namespace {

using kernels::StridedCopy;

struct BlockParameters {
  int64_t block = 1;
  bool depth_first = true;  // channels count as [row, column, depth], and else as [depth, row, column]
  bool channels_last = false;
  std::optional<Range> rows;  // of a channels-last result, if a band wants only those

  bool operator==(const BlockParameters&) const = default;
};

const BlockParameters& read_blocks(OpContext& op) {
  require(op.rank(0) == 4, "the input must have 4 dimensions, but has the shape {}", op.shape(0));
  return op.parameters<BlockParameters>([&] {
    const int64_t block = op.attribute<int64_t>("blocksize");
    require(block > 0, "blocksize is {}, but must be positive", block);
    return BlockParameters{block, op.choice("mode", {"DCR", "CRD"}) == 0};
  });
}

int64_t depth_of(int64_t channels, int64_t block) {
  const int64_t area = checked_mul(block, block);
  require(channels % area == 0, "{} channels do not divide into blocks of {}x{}", channels, block, block);
  return channels / area;
}

// Each line of the input makes `block` lines of the output.
void spread_pixels(OpContext& op, const BlockParameters& given) {
  const Shape& shape = op.shape(0);
  const int64_t block = given.block;
  const int64_t height = shape[1];
  const int64_t width = shape[2];
  const int64_t depth = depth_of(shape[3], block);
  const Range rows = given.rows.value_or(Range{0, checked_mul(height, block)});
  op.output(op.dtype(0), {shape[0], rows.size(), checked_mul(width, block), depth});
  op.divisible([given, rows, block](int64_t axis, Range part) -> std::optional<Band> {
    if (axis != 1) return axis == 0 ? std::optional(Band{{{0, 0, part}}}) : std::nullopt;
    const Range lines{(rows.begin + part.begin) / block, ceil_div(rows.begin + part.end, block)};
    BlockParameters band = given;
    const int64_t first = (rows.begin + part.begin) % block;
    band.rows = {first, first + part.size()};
    return Band{{{0, 1, lines}}, Parameters::of(band)};
  });
  if (op.shapes_only()) return;

  // Channels that count as [depth, row, column] are sorted by their place in the block, which vectors do
  // well, and then move as whole pixels.
  const bool sorts = !given.depth_first;
  const int64_t size = size_of(op.dtype(0));
  const int64_t line_bytes = width * shape[3] * size;
  const int64_t place_stride = sorts ? width * depth : depth;
  const StridedCopy sort = StridedCopy::transpose({width * depth, block * block}, {1, 0}, size);
  const StridedCopy spread({width, block, depth}, {sorts ? depth : shape[3], place_stride, 1},
                           {block * depth, depth, 1}, size);
  if (sorts) op.scratch(line_bytes * thread_count());
  op.run("depth_to_space", [=, lines = shape[0] * height](const Buffers& io) {
    parallel_for(lines, [&](int64_t line, int worker) {
      const std::byte* source = io.in(0) + line * line_bytes;
      if (sorts) {
        sort(source, io.scratch + worker * line_bytes);
        source = io.scratch + worker * line_bytes;
      }
      const int64_t top = line % height * block;
      for (int64_t row = std::max(top, rows.begin); row < std::min(top + block, rows.end); ++row) {
        spread(source + (row - top) * block * place_stride * size,
               io.out() + (line / height * rows.size() + row - rows.begin) * (line_bytes / block));
      }
    });
  });
}

// Ends with the input seen as `split`, transposed, and seen as `result`.
void rearrange(OpContext& op, const Shape& split, const Ints& order, const Shape& result) {
  op.output(op.dtype(0), result);
  if (op.shapes_only()) return;
  op.run("transpose", [copy = StridedCopy::transpose(split, order, size_of(op.dtype(0)))](const Buffers& io) {
    copy(io.in(0), io.out());
  });
}

void depth_to_space(OpContext& op) {
  const BlockParameters& given = read_blocks(op);
  if (given.channels_last) return spread_pixels(op, given);
  const Shape& shape = op.shape(0);
  const int64_t block = given.block;
  const int64_t depth = depth_of(shape[1], block);
  op.any_layout(
      [given](const Ints&) {
        return Relaid{Parameters::of(BlockParameters{given.block, given.depth_first, true})};
      },
      LayoutRule::Wish::IfChannelsLast);
  rearrange(op,
            given.depth_first ? Shape{shape[0], block, block, depth, shape[2], shape[3]}
                              : Shape{shape[0], depth, block, block, shape[2], shape[3]},
            given.depth_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3},
            {shape[0], depth, checked_mul(shape[2], block), checked_mul(shape[3], block)});
}

// As a Transpose, which merges with those around it.
void space_to_depth(OpContext& op) {
  const BlockParameters& given = read_blocks(op);
  const Shape& shape = op.shape(0);
  const int64_t block = given.block;
  require(shape[2] % block == 0 && shape[3] % block == 0,
          "a {}x{} image does not divide into blocks of {}x{}", shape[2], shape[3], block, block);
  const int64_t height = shape[2] / block;
  const int64_t width = shape[3] / block;
  Expansion e(op);
  const ValueId moved = e.transpose(e.reshape(e.input(0), {shape[0], shape[1], height, block, width, block}),
                                    given.depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
  e.finish({e.reshape(moved, {shape[0], checked_mul(shape[1], checked_mul(block, block)), height, width})});
}

const OperatorRows kRows{{"DepthToSpace", 1, 1, depth_to_space, Copies},
                         {"SpaceToDepth", 1, 1, space_to_depth, Copies}};

}  // namespace
}  // namespace onnxrun
