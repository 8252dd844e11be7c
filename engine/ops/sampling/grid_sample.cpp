// GridSample and AffineGrid. A grid runs from -1 to 1, and lists its coordinates last axis first.
#include <array>

#include "kernels/sample/point_sampler.h"
#include "ops/op.h"
#include "ops/sampling/interpolation.h"

namespace onnxrun {
namespace {

using kernels::PointSampler;

PointSampler::Filter read_filter(OpContext& op) {
  using enum PointSampler::Filter;
  constexpr std::array kFilters{Linear, Nearest, Cubic, Linear, Cubic};
  return kFilters[op.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"})];
}

void grid_sample(OpContext& op) {
  const bool align_corners = op.flag("align_corners");
  PointSampler sampler{.filter = read_filter(op),
                       .padding = static_cast<PointSampler::Padding>(
                           op.choice("padding_mode", {"zeros", "border", "reflection"})),
                       .dtype = op.dtype(0)};
  if (align_corners && sampler.padding == PointSampler::Padding::MirrorAtEdge) {
    sampler.padding = PointSampler::Padding::MirrorAtCentre;
  }
  const Shape& input = op.shape(0);
  const Shape& grid = op.shape(1);
  const int64_t rank = op.rank(0) - 2;
  require(
      rank >= 1 && grid.size() == input.size() && grid[0] == input[0] && grid.back() == rank,
      "the input must be [batch, channels, D1...Dr] and the grid [batch, E1...Er, r], but they are {} and {}",
      input, grid);
  if (sampler.filter != PointSampler::Filter::Nearest && !Floats::has(sampler.dtype))
    return interpolate_in_float64(op, false);
  sampler.image = Shape(input.begin() + 2, input.end());
  sampler.images = input[0];
  sampler.channels = input[1];
  sampler.points = element_count(grid, 1, rank + 1);
  require(sampler.taps() <= PointSampler::kMostTaps, "{} dimensions are too many to interpolate in", rank);

  Shape shape{input[0], input[1]};
  for (int64_t axis = 1; axis <= rank; ++axis) shape.push_back(grid[axis]);
  op.output(sampler.dtype, shape);
  op.divisible_along({0}, {0, 1});
  op.run<Floats>(op.dtype(1), "sample", [=]<class T>(const Buffers& io) {
    sampler.run(io.in(0), io.out(), [&](int64_t image, int64_t point, double* coordinates) {
      const T* place = io.in<T>(1) + (image * sampler.points + point) * rank;
      for (int64_t axis = 0; axis < rank; ++axis) {
        const T shifted = place[rank - 1 - axis] + 1;
        const auto size = static_cast<T>(sampler.image[axis]);
        coordinates[axis] = align_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
      }
    });
  });
}

double grid_coordinate(int64_t position, int64_t size, bool align_corners) {
  const double twice = 2 * static_cast<double>(position);
  if (!align_corners) return (twice + 1) / static_cast<double>(size) - 1;
  return size > 1 ? twice / static_cast<double>(size - 1) - 1 : -1;
}

void affine_grid(OpContext& op) {
  const bool align_corners = op.flag("align_corners");
  const Shape size = op.ints(1);
  const int64_t rank = std::ssize(size) - 2;
  require(rank == 2 || rank == 3, "size is {}, but must have 4 or 5 values", size);
  require(op.shape(0) == Shape{size[0], rank, rank + 1}, "theta must be [{}, {}, {}], but is {}", size[0],
          rank, rank + 1, op.shape(0));
  Shape shape = size;
  shape.erase(shape.begin() + 1);
  shape.push_back(rank);
  op.output(op.dtype(0), shape);
  op.run<Floats>(op.dtype(0), "affine_grid",
                 [=, points = element_count(shape) / rank]<class T>(const Buffers& io) {
                   parallel_ranges(points, 8 * rank, [&](int64_t begin, int64_t end) {
                     for (int64_t point = begin; point < end; ++point) {
                       std::array<double, 4> base{1, 1, 1, 1};
                       int64_t rest = point;
                       for (int64_t i = 0; i < rank; rest /= shape[rank - i++]) {
                         base[i] = grid_coordinate(rest % shape[rank - i], shape[rank - i], align_corners);
                       }
                       const T* theta = io.in<T>(0) + rest * rank * (rank + 1);
                       for (int64_t row = 0; row < rank; ++row) {
                         double sum = 0;
                         for (int64_t i = 0; i <= rank; ++i) sum += *theta++ * base[i];
                         io.out<T>()[point * rank + row] = static_cast<T>(sum);
                       }
                     }
                   });
                 });
}

const OperatorRows kRows{
    {"GridSample", 16, 2, grid_sample, WidensHalves},
    {"AffineGrid", 20, 2, affine_grid, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
