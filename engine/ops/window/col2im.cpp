// Col2Im sums sliding blocks back into an image of any rank. Its channels-last twin takes the columns as
// [batch, blocks, channels * block] and gives [batch, image..., channels].
#include "kernels/conv/col2im.h"

#include "kernels/onednn/windows.h"
#include "ops/window/window.h"

namespace onnxrun {
namespace {

struct Problem {
  kernels::WindowGeometry geometry;
  int64_t batch;
  int64_t channels;
};

// States the output.
Problem read_problem(OpContext& op, bool channels_last) {
  const Shape& shape = op.shape(0);
  require(op.rank(0) == 3, "the input must have 3 dimensions, but has the shape {}", shape);
  const Shape image = op.ints(1);
  const Shape block = op.ints(2);
  kernels::WindowGeometry geometry =
      op.parameters<Window>([&] { return Window(op, op.ints(2)); }).over(image);
  const int64_t values = shape[channels_last ? 2 : 1];
  const int64_t blocks = shape[channels_last ? 1 : 2];
  const int64_t block_size = element_count(block);
  const int64_t expected_blocks = element_count(geometry.windows_shape());
  require(values % block_size == 0, "each block has {} values, which is no multiple of the {} in a {} block",
          values, block_size, block);
  require(blocks == expected_blocks, "the input has {} blocks, but a {} image holds {}", blocks, image,
          expected_blocks);
  op.output(op.dtype(0), image_shape(shape[0], values / block_size, image, channels_last));
  op.divisible([](int64_t axis, Range frames) {
    return axis == 0 ? std::optional(Band{{{0, 0, frames}}}) : std::nullopt;
  });
  return {std::move(geometry), shape[0], values / block_size};
}

void col2im(OpContext& op) {
  const DataType dtype = op.dtype(0);
  if (!Numbers::And<bool>::has(dtype)) refuse_type(dtype);
  const auto [geometry, batch, channels] = read_problem(op, false);
  if (dtype == DataType::Float32 && geometry.rank() <= 3) {
    op.any_layout([rank = geometry.rank() + 2](const Ints& layout) -> std::optional<Relaid> {
      if (layout != channels_last(3)) return std::nullopt;
      return Relaid{.op = "ChannelsLastCol2Im", .output_layout = channels_last(rank)};
    });
  }
  if (op.shapes_only()) return;

  if (const auto reorder = dtype == DataType::Float32
                               ? kernels::onednn::plan_tiling(geometry, batch * channels)
                               : std::nullopt) {
    op.scratch(reorder->scratch_bytes);
    return op.run(reorder->name, [run = reorder->run](const Buffers& io) {
      run(io.in<float>(0), io.out<float>(), io.scratch);
    });
  }
  const kernels::Col2Im kernel(geometry, batch * channels, dtype);
  op.scratch(kernel.scratch_bytes());
  op.run("col2im", [=](const Buffers& io) { kernel.run(io.in(0), io.out(), io.scratch); });
}

void channels_last_col2im(OpContext& op) {
  if (op.dtype(0) != DataType::Float32) refuse_type(op.dtype(0));
  const auto [geometry, batch, channels] = read_problem(op, true);
  if (op.shapes_only()) return;

  const kernels::ChannelsLastCol2Im kernel(geometry, batch, channels);
  op.scratch(kernel.scratch_bytes());
  op.run("col2im:channels_last",
         [=](const Buffers& io) { kernel.run(io.in<float>(0), io.out<float>(), io.scratch); });
}

const OperatorRows kRows{
    {"Col2Im", 18, 3, col2im, WidensHalves},
    {"ChannelsLastCol2Im", 1, 3, channels_last_col2im, Internal},
};

}  // namespace
}  // namespace onnxrun
