#include "kernels/pool/pool.h"

#include <limits>

#include "core/system/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

struct Maximum {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();

  // All ones is a NaN, so or-ing a mask in keeps a NaN from either side.
  static HWY_INLINE FloatVector add(FloatVector a, FloatVector b) {
    return hn::Or(hn::Max(a, b), hn::VecFromMask(FloatTag(), hn::IsEitherNaN(a, b)));
  }
  static HWY_INLINE FloatVector finish(FloatVector total, FloatVector /*divisor*/) { return total; }
};

struct Mean {
  static constexpr float kIdentity = 0;

  static HWY_INLINE FloatVector add(FloatVector a, FloatVector b) { return hn::Add(a, b); }
  static HWY_INLINE FloatVector finish(FloatVector total, FloatVector divisor) {
    return hn::Div(total, divisor);
  }
};

// The input rows under one row of windows.
struct Rows {
  const float* first;
  int64_t depth;
  int64_t depth_step;
  int64_t height;
  int64_t height_step;
  float divisor;
};

// Pools `taps` runs of `size` floats in each of the rows.
template <class Reduction>
HWY_INLINE void pool_runs(const Rows& rows, int64_t offset, int64_t taps, int64_t step, float divisor,
                          int64_t size, float* output) {
  const FloatTag d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const FloatVector identity = hn::Set(d, Reduction::kIdentity);
  const FloatVector divisors = hn::Set(d, divisor);
  const auto for_each_tap = [&](int64_t i, const auto& visit) HWY_ATTR {
    for (int64_t z = 0; z < rows.depth; ++z) {
      for (int64_t y = 0; y < rows.height; ++y) {
        const float* run = rows.first + z * rows.depth_step + y * rows.height_step + offset + i;
        for (int64_t x = 0; x < taps; ++x) visit(run + x * step);
      }
    }
  };
  int64_t i = 0;
  for (; i + 4 * lanes <= size; i += 4 * lanes) {
    FloatVector totals[4] = {identity, identity, identity, identity};
    for_each_tap(i, [&](const float* run) HWY_ATTR {
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) totals[k] = Reduction::add(totals[k], hn::LoadU(d, run + k * lanes));
    });
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) hn::StoreU(Reduction::finish(totals[k], divisors), d, output + i + k * lanes);
  }
  for_each_vector(size - i, [&](int64_t j, auto part) HWY_ATTR {
    FloatVector total = identity;
    for_each_tap(i + j, [&](const float* run) HWY_ATTR { total = Reduction::add(total, part.load(run)); });
    part.store(Reduction::finish(total, divisors), output + i + j);
  });
}

// Pools a padded line of single floats, a window to each lane.
template <class Reduction>
HWY_INLINE void pool_line(const WindowAxis& axis, const float* line, const float* divisors, float row_divisor,
                          float* output) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> di;
  const auto starts = hn::Mul(hn::Iota(di, 0), hn::Set(di, static_cast<int32_t>(axis.stride)));
  for_each_vector(axis.windows, [&](int64_t i, auto part) HWY_ATTR {
    FloatVector total = hn::Set(d, Reduction::kIdentity);
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const float* first = line + i * axis.stride + tap * axis.dilation;
      FloatVector values;
      if (axis.stride == 1) {
        values = hn::LoadU(d, first);
      } else if (axis.stride == 2) {
        values = hn::ConcatEven(d, hn::LoadU(d, first + hn::Lanes(d)), hn::LoadU(d, first));
      } else {
        values = hn::GatherIndex(d, first, starts);
      }
      total = Reduction::add(total, values);
    }
    part.store(Reduction::finish(total, hn::Mul(part.load(divisors + i), hn::Set(d, row_divisor))),
               output + i);
  });
}

// Rows are numbered through [planes, depth, height] of the output.
template <class Reduction>
void pool_rows_by(const FloatPool::Plan& plan, const float* input, float* output, Range range, float* line) {
  const WindowAxis* axes = plan.pool.geometry.axes.data();
  const auto& [deep, down, across] = plan.axes;
  const int64_t pixel = plan.pool.pixel;
  const int64_t plane_size = axes[0].image * axes[1].image * axes[2].image * pixel;
  std::fill_n(line, plan.line_size, Reduction::kIdentity);
  int64_t y = range.begin % axes[1].windows;
  int64_t z = range.begin / axes[1].windows % axes[0].windows;
  input += range.begin / axes[1].windows / axes[0].windows * plane_size;
  for (int64_t row = range.begin; row < range.end; ++row) {
    const Rows rows{
        input + deep.offsets[z] + down.offsets[y], deep.taps[z], deep.step, down.taps[y], down.step,
        deep.divisors[z] * down.divisors[y]};
    float* results = output + row * axes[2].windows * pixel;
    if (plan.line_size != 0) {
      pool_runs<Reduction>(rows, 0, 1, 0, 1, axes[2].image, line + axes[2].pad_begin);
      pool_line<Reduction>(axes[2], line, across.divisors.data(), rows.divisor, results);
    } else {
      for (int64_t x = 0; x < axes[2].windows; ++x) {
        pool_runs<Reduction>(rows, across.offsets[x], across.taps[x], across.step,
                             rows.divisor * across.divisors[x], pixel, results + x * pixel);
      }
    }
    if (++y < axes[1].windows) continue;
    y = 0;
    if (++z < axes[0].windows) continue;
    z = 0;
    input += plane_size;
  }
}

void pool_rows(const FloatPool::Plan& plan, const float* input, float* output, Range rows, float* line) {
  plan.pool.kind == Pool::Kind::Max ? pool_rows_by<Maximum>(plan, input, output, rows, line)
                                    : pool_rows_by<Mean>(plan, input, output, rows, line);
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(pool_rows);

FloatPool::FloatPool(Pool pool) : plan_{std::move(pool)} {
  WindowGeometry& geometry = plan_.pool.geometry;
  geometry = geometry.with_rank(3);
  int64_t stride = plan_.pool.pixel;
  for (int index = 2; index >= 0; --index) {
    const WindowAxis& axis = geometry.axes[index];
    Axis& table = plan_.axes[index];
    table.step = std::min(axis.dilation, axis.image) * stride;
    for (int64_t window = 0; window < axis.windows; ++window) {
      const Range taps = axis.taps(window);
      table.offsets.push_back(taps.size() > 0 ? (axis.start(window) + taps.begin * axis.dilation) * stride
                                              : 0);
      table.taps.push_back(taps.size());
      table.divisors.push_back(static_cast<float>(plan_.pool.divisor(axis, window)));
    }
    stride *= axis.image;
  }

  // A line pays unless it would be mostly padding, or most lanes would have no window.
  constexpr int64_t kLongestStride = 64;
  const WindowAxis& across = geometry.axes[2];
  const int64_t padded = across.pad_begin + across.image + std::max<int64_t>(across.overhang(), 0);
  if (plan_.pool.pixel == 1 && across.windows > 1 && across.stride <= kLongestStride &&
      padded <= 4 * across.image + kLongestStride) {
    plan_.line_size = round_up(padded + kMostLanes * across.stride, kMostLanes);
  }
}

size_t FloatPool::scratch_bytes() const { return plan_.line_size * sizeof(float) * thread_count(); }

void FloatPool::run(const float* input, float* output, std::byte* scratch) const {
  constexpr int64_t kTaskElements = 32'768;
  const std::vector<WindowAxis>& axes = plan_.pool.geometry.axes;
  const int64_t rows = plan_.pool.planes * axes[0].windows * axes[1].windows;
  const int64_t row_cost = std::max(axes[2].image * std::min(axes[1].kernel, axes[1].image), axes[2].windows);
  const int64_t task_rows = ceil_div(kTaskElements, row_cost * plan_.pool.pixel);
  parallel_for(ceil_div(rows, task_rows), [&](int64_t task, int worker) {
    HWY_DYNAMIC_DISPATCH(pool_rows)(plan_, input, output,
                                    {task * task_rows, std::min(rows, (task + 1) * task_rows)},
                                    reinterpret_cast<float*>(scratch) + worker * plan_.line_size);
  });
}

}  // namespace onnxrun::kernels
#endif
