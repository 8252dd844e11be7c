// When Winograd's algorithm pays, and the order in which its transforms and products run.
//
// Transformed weights are four times the size, so they are never kept. A narrow layer transforms all of them
// into scratch at each call, and its threads then take small blocks of tiles from input to output. A wide
// layer transforms a large block of tiles instead, and its threads take a few filters at a time across that
// block.
#include <algorithm>
#include <array>
#include <span>

#include "core/system/machine.h"
#include "kernels/conv/algorithms.h"
#include "kernels/conv/winograd_guard.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {
namespace {

using winograd::Grid;
using winograd::kPositions;
using winograd::kSide;
using winograd::Planes;
using winograd::staggered;

// The most filters of a narrow layer, whose transform then takes 9 MiB.
constexpr int64_t kNarrowFilters = 256 * 256;

// The floats in a wide layer's block of transformed tiles, 16 MiB.
constexpr int64_t kBlockFloats = 4 << 20;

// The most tiles in a block of either kind.
constexpr int64_t kMostTiles = 48 * kTileRows;

Grid grid_of(const Convolution& conv) {
  const WindowGeometry window = conv.window.with_rank(3);
  Grid grid{window.axes[0], window.axes[1], window.axes[2], conv.max_pool};
  if (conv.max_pool) {
    grid.y.windows -= grid.y.windows % 2;
    grid.x.windows -= grid.x.windows % 2;
  }
  return grid;
}

int64_t count_tiles(const Convolution& conv) {
  const Grid grid = grid_of(conv);
  return conv.batch * grid.z.windows * winograd::tiles_along(grid.y) * winograd::tiles_along(grid.x);
}

// The sizes of one group's work.
struct Layer {
  explicit Layer(const Convolution& conv)
      : grid(grid_of(conv)),
        tiles(count_tiles(conv)),
        pixel(conv.groups * conv.inputs),
        inputs(grid.z.kernel * conv.inputs),
        outputs(conv.outputs),
        padded_outputs(round_up(conv.outputs, panel_format().lanes)) {}

  Grid grid;
  int64_t tiles;
  int64_t pixel;
  int64_t inputs;  // of all taps along z
  int64_t outputs;
  int64_t padded_outputs;
};

struct Group {
  winograd::Image input;
  PackedMatrix filters;
  GemmOutput output;
};

// Writes some columns of the tiles' results. `scratch` holds direct_tile_floats, and may be the products'
// memory.
void finish_tiles(const Grid& grid, const Group& group, Range tiles, Range columns, const Planes& products,
                  const bool* served, float* scratch) {
  const GemmOutput output = offset(group.output, 0, columns.begin);
  winograd::transform_output(grid, tiles, products, served, columns.size(), output);
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    if (served[tile - tiles.begin]) continue;
    winograd::convolve_tile_directly(grid, tile, group.input, slice(group.filters, columns), output, scratch);
  }
}

class NarrowSchedule {
 public:
  static bool suits(const Layer& layer) {
    return layer.inputs * layer.padded_outputs <= kNarrowFilters && layer.tiles >= 48 * thread_count();
  }

  explicit NarrowSchedule(const Layer& layer)
      : layer_(layer),
        matrix_stride_(staggered(layer.inputs * layer.padded_outputs)),
        row_floats_(round_up(std::max(layer.inputs, layer.padded_outputs), kLineFloats)) {
    const auto fitting =
        static_cast<int64_t>(l2_cache_size() / 2 / sizeof(float)) / (kPositions * row_floats_);
    block_tiles_ = std::clamp<int64_t>(fitting / kTileRows, 6, 16) * kTileRows;
    plane_stride_ = staggered(block_tiles_ * row_floats_);
  }

  int64_t scratch_floats() const { return kPositions * matrix_stride_ + thread_count() * worker_floats(); }

  void run(const Group& group, float* scratch) const {
    parallel_for(kSide, [&](int64_t row, int) {
      winograd::transform_weights(group.filters, layer_.grid.z.kernel, row,
                                  scratch + row * kSide * matrix_stride_, matrix_stride_);
    });
    for_each_block({.rows = layer_.tiles, .columns = 1, .depth = kPositions * matrix_stride_}, block_tiles_,
                   [&](const ProductBlock& block) {
                     convolve(group, block.rows, scratch,
                              scratch + kPositions * matrix_stride_ + block.worker * worker_floats());
                   });
  }

 private:
  int64_t worker_floats() const { return (kPositions + 1) * plane_stride_; }

  using Pieces = std::array<std::span<const float>, kPositions>;

  // The transforms would wait for memory, so the products fetch it for them: a piece at each position, of the
  // rows that the next block reads and that this one writes.
  Pieces upcoming_pixels(const Group& group, Range tiles) const {
    Pieces pieces;
    const Grid& grid = layer_.grid;
    const bool lie_together =
        layer_.pixel == group.input.channels && grid.y.dilation == 1 && grid.x.dilation == 1;
    if (!lie_together) return pieces;
    auto piece = pieces.begin();
    const auto add_row = [&](const float* row, int64_t floats) {
      constexpr int64_t kPiecesPerRow = 3;
      const int64_t step = ceil_div(floats, kPiecesPerRow);
      for (int64_t at = 0; at < floats; at += step) *piece++ = {row + at, row + std::min(at + step, floats)};
    };
    const int64_t pixels = tiles.size() * winograd::kOutputSide;
    if (tiles.end < layer_.tiles) {
      const winograd::Corner next(grid, tiles.end);
      const int64_t left = std::clamp<int64_t>(grid.x.start(next.x), 0, grid.x.image);
      const Range rows = grid.y.steps_on_image(grid.y.start(next.y), 1, kSide);
      const float* slice =
          slice_of(grid, next, group.input, grid.z.kernel - 1);  // the others were read before
      for (int64_t row = rows.begin; slice != nullptr && row < rows.end; ++row) {
        add_row(slice + ((grid.y.start(next.y) + row) * grid.x.image + left) * layer_.pixel,
                std::min(pixels + 2, grid.x.image - left) * layer_.pixel);
      }
    }
    const winograd::OutputPatch patch =
        winograd::output_patch(grid, winograd::Corner(grid, tiles.begin), pixels);
    for (int64_t row = 0; row < patch.rows; ++row) {
      add_row(group.output.data + (patch.first + row * patch.row_stride) * group.output.stride,
              patch.columns * group.output.stride);
    }
    return pieces;
  }

  // Each position's products overwrite the inputs of the one before, which halves what the cache must hold.
  void convolve(const Group& group, Range tiles, const float* matrices, float* memory) const {
    const Planes inputs{memory + plane_stride_, plane_stride_, row_floats_};
    const Planes products{memory, plane_stride_, row_floats_};
    bool served[kMostTiles];
    winograd::transform_input(layer_.grid, tiles, group.input, inputs, served);
    const Pieces upcoming = upcoming_pixels(group, tiles);
    for (int64_t position = 0; position < kPositions; ++position) {
      multiply_block(tiles.size(), inputs.at(position), inputs.tile_stride,
                     {matrices + position * matrix_stride_, layer_.inputs, layer_.padded_outputs},
                     {0, layer_.inputs},
                     {products.at(position), products.tile_stride, winograd::scale_of(position)},
                     {.other = upcoming[position]});
    }
    finish_tiles(layer_.grid, group, tiles, {0, layer_.outputs}, products, served, memory);
  }

  Layer layer_;
  int64_t matrix_stride_;
  int64_t row_floats_;
  int64_t block_tiles_;
  int64_t plane_stride_;
};

class WideSchedule {
 public:
  explicit WideSchedule(const Layer& layer)
      : layer_(layer),
        width_(std::min(layer.padded_outputs,
                        std::max<int64_t>(panel_format().width, layer.tiles > kTileRows ? 32 : 16))),
        row_floats_(round_up(layer.inputs, kLineFloats)) {
    const int64_t most =
        std::clamp<int64_t>(kBlockFloats / (kPositions * row_floats_ * kTileRows), 8, kMostTiles / kTileRows);
    block_tiles_ = even_step(layer.tiles, most * kTileRows, kTileRows);
    input_stride_ = staggered(block_tiles_ * row_floats_);
    product_stride_ = staggered(block_tiles_ * width_);
    matrix_stride_ = staggered(layer.inputs * width_);
  }

  int64_t scratch_floats() const { return kPositions * input_stride_ + thread_count() * worker_floats(); }

  void run(const Group& group, float* scratch) const {
    const auto inputs_from = [&](int64_t tile) {
      return Planes{scratch + tile * row_floats_, input_stride_, row_floats_};
    };
    const int64_t slices = ceil_div(layer_.outputs, width_);
    for (int64_t first = 0; first < layer_.tiles; first += block_tiles_) {
      const int64_t count = std::min(block_tiles_, layer_.tiles - first);
      bool served[kMostTiles];
      parallel_tapering(count, 1, [&](Range part, int) {
        winograd::transform_input(layer_.grid, {first + part.begin, first + part.end}, group.input,
                                  inputs_from(part.begin), served + part.begin);
      });

      // Where there are too few filters to go round, threads also share out the tiles.
      const int64_t step = round_up(ceil_div(count, ceil_div(thread_count(), slices)), kTileRows);
      parallel_for(ceil_div(count, step) * slices, [&](int64_t task, int worker) {
        const int64_t tile = task / slices * step;
        const int64_t column = task % slices * width_;
        convolve(group, {first + tile, first + std::min(tile + step, count)}, inputs_from(tile),
                 served + tile, {column, std::min(column + width_, layer_.outputs)},
                 scratch + kPositions * input_stride_ + worker * worker_floats());
      });
    }
  }

 private:
  int64_t worker_floats() const {
    return std::max(kPositions * product_stride_ + kSide * matrix_stride_,
                    winograd::direct_tile_floats(layer_.inputs, width_));
  }

  void convolve(const Group& group, Range tiles, const Planes& inputs, const bool* served, Range columns,
                float* memory) const {
    const Planes products{memory, product_stride_, width_};
    float* matrices = memory + kPositions * product_stride_;
    const int64_t padded = std::min(width_, layer_.padded_outputs - columns.begin);
    // The filters that this thread will probably take next.
    const int64_t next = std::min(columns.begin + thread_count() * width_, layer_.padded_outputs);
    const int64_t piece = std::min(width_, layer_.padded_outputs - next) * group.filters.depth / kPositions;
    const float* upcoming = group.filters.data + next * group.filters.depth;

    for (int64_t position = 0; position < kPositions; ++position) {
      if (position % kSide == 0) {
        winograd::transform_weights(slice(group.filters, columns), layer_.grid.z.kernel, position / kSide,
                                    matrices, matrix_stride_);
      }
      multiply_block(tiles.size(), inputs.at(position), inputs.tile_stride,
                     {matrices + position % kSide * matrix_stride_, layer_.inputs, padded},
                     {0, layer_.inputs},
                     {products.at(position), products.tile_stride, winograd::scale_of(position)},
                     {.b = false, .other = {upcoming + position * piece, static_cast<size_t>(piece)}});
    }
    finish_tiles(layer_.grid, group, tiles, columns, products, served, memory);
  }

  Layer layer_;
  int64_t width_;
  int64_t row_floats_;
  int64_t block_tiles_;
  int64_t input_stride_;
  int64_t product_stride_;
  int64_t matrix_stride_;
};

class DirectSchedule {
 public:
  explicit DirectSchedule(const Layer& layer)
      : layer_(layer), worker_floats_(winograd::direct_tile_floats(layer.inputs, layer.outputs)) {}

  int64_t scratch_floats() const { return thread_count() * worker_floats_; }

  void run(const Group& group, float* scratch) const {
    parallel_for(layer_.tiles, [&](int64_t tile, int worker) {
      winograd::convolve_tile_directly(layer_.grid, tile, group.input, group.filters, group.output,
                                       scratch + worker * worker_floats_);
    });
  }

 private:
  Layer layer_;
  int64_t worker_floats_;
};

template <class Schedule>
ConvPlan plan(const std::string& name, const Convolution& conv, const Schedule& schedule) {
  auto run = [conv, schedule](const ConvData<float>& data) {
    const GemmOutput whole{data.output,    conv.groups * conv.outputs, 1, data.bias, data.residual,
                           conv.activation};
    const int64_t depth = conv.taps() * conv.inputs;
    for (int64_t group = 0; group < conv.groups; ++group) {
      schedule.run({{data.input + group * conv.inputs, conv.groups * conv.inputs, conv.inputs},
                    {data.weights + group * packed_floats(depth, conv.outputs), depth, conv.outputs},
                    offset(whole, 0, group * conv.outputs)},
                   reinterpret_cast<float*>(data.scratch));
    }
  };
  return {conv.max_pool ? name + "+max_pool" : name, schedule.scratch_floats() * sizeof(float),
          std::move(run)};
}

// The pool comes before the activation, which gives the same only for one that never falls.
bool never_falls(const Activation& activation) {
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind;
  return kind == None || kind == Relu || kind == Clip || kind == Sigmoid || kind == Tanh ||
         ((kind == LeakyRelu || kind == HardSigmoid) && activation.alpha >= 0);
}

}  // namespace

bool winograd_applies(const Convolution& conv) {
  const int64_t rank = conv.window.rank();
  if (rank < 2 || conv.inputs < kLineFloats || (conv.max_pool && !never_falls(conv.activation))) return false;
  return std::ranges::all_of(std::span(conv.window.axes).last(2), [&](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && (!conv.max_pool || (axis.dilation == 1 && rank == 2));
  });
}

// Costs are in multiply-adds of eight floats, for one group.
bool winograd_pays(const Convolution& conv) {
  if (!winograd_applies(conv) || has_few_outputs(conv)) return false;
  constexpr double kInputTransform = 300;   // for a vector of channels of a tile
  constexpr double kOutputTransform = 200;  // likewise
  constexpr double kProduct = 1.15;         // 36 short products wait for memory more than one long one
  constexpr double kLoops = 100'000;        // for starting the threads and 36 products
  // For a vector of filters. The cache bounds it, so wider vectors make it dearer beside the products.
  const double weight_transform = 25.0 * static_cast<double>(panel_format().lanes);
  const double inputs = static_cast<double>(conv.taps()) / 9 * conv.inputs;
  const double input_vectors = inputs / 8;
  const double output_vectors = ceil_div(conv.outputs, 8);

  // The direct sums skip most of the padding, and with one vector of outputs they wait for their loads.
  double direct = conv.batch * conv.inputs * std::max(output_vectors, 1.5);
  for (const WindowAxis& axis : conv.window.axes) {
    // Along a line, they skip a tap only for a whole tile.
    const int64_t slack = &axis == &conv.window.axes.back() ? kTileRows / 2 : 0;
    int64_t taps = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t windows = axis.windows_with(tap).size();
      taps += windows == 0 ? 0 : std::min(windows + slack, axis.windows);
    }
    direct *= static_cast<double>(taps);
  }
  const double tile = kProduct * kPositions * inputs * output_vectors + kInputTransform * input_vectors +
                      kOutputTransform * output_vectors;
  // Fewer than four rows leave the multipliers idle.
  return std::max<int64_t>(count_tiles(conv), 4) * tile + weight_transform * inputs * output_vectors +
             kLoops <
         direct;
}

ConvPlan plan_winograd_conv(const Convolution& conv) {
  const Layer layer(conv);
  return NarrowSchedule::suits(layer) ? plan("winograd_f43", conv, NarrowSchedule(layer))
                                      : plan("winograd_f43", conv, WideSchedule(layer));
}

ConvPlan plan_direct_tiles_conv(const Convolution& conv) {
  return plan("direct_tiles", conv, DirectSchedule(Layer(conv)));
}

}  // namespace onnxrun::kernels
