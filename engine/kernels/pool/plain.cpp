#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "core/limits.h"
#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "kernels/pool/pool.h"

namespace onnxrun::kernels {
namespace {

// The taps of one window that lie on the image.
class Box {
 public:
  Box(const Pool& pool, int64_t window)
      : rank_(pool.geometry.rank()), column_(window % pool.geometry.axes.back().windows) {
    int64_t stride = 1;
    for (int64_t index = rank_; index-- > 0;) {
      const WindowAxis& axis = pool.geometry.axes[index];
      const int64_t position = window % axis.windows;
      const Range taps = axis.taps(position);
      window /= axis.windows;
      counts_[index] = taps.size();
      steps_[index] = taps.size() > 1 ? axis.dilation * stride : 0;
      if (taps.size() > 0) first_ += (axis.start(position) + taps.begin * axis.dilation) * stride;
      divisor_ *= static_cast<double>(pool.divisor(axis, position));
      stride *= axis.image;
    }
    plane_ = window * stride;
  }

  // Becomes the next window without a division, if that is in the same row and neither reaches a side of it.
  bool slide(const WindowAxis& row) {
    if (counts_[rank_ - 1] != row.kernel || ++column_ == row.windows) return false;
    first_ += row.stride;
    return row.start(column_) + row.extent() <= row.image;
  }

  int64_t plane() const { return plane_; }
  double divisor() const { return divisor_; }

  // Calls `visit` with each tap's offset in the input.
  template <class Visit>
  void for_each(const Visit& visit) const {
    visit_axis(0, plane_ + first_, visit);
  }

 private:
  template <class Visit>
  void visit_axis(int64_t axis, int64_t offset, const Visit& visit) const {
    if (axis + 1 == rank_) return visit_row(offset, visit);
    for (int64_t tap = 0; tap < counts_[axis]; ++tap, offset += steps_[axis])
      axis + 2 == rank_ ? visit_row(offset, visit) : visit_axis(axis + 1, offset, visit);
  }

  template <class Visit>
  void visit_row(int64_t offset, const Visit& visit) const {
    for (int64_t tap = 0; tap < counts_[rank_ - 1]; ++tap) visit(offset + tap * steps_[rank_ - 1]);
  }

  int64_t rank_;
  int64_t column_;
  int64_t plane_ = 0;
  int64_t first_ = 0;
  double divisor_ = 1;
  std::array<int64_t, limits::kRank> counts_;
  std::array<int64_t, limits::kRank> steps_;
};

int64_t to_column_major(const WindowGeometry& geometry, int64_t offset) {
  int64_t result = 0;
  for (int64_t index = geometry.rank(); index-- > 0;) {
    const int64_t size = geometry.axes[index].image;
    result = result * size + offset % size;
    offset /= size;
  }
  return result;
}

// The first of equal maxima wins.
template <class T>
int64_t find_maximum(const Box& box, const T* input) {
  int64_t best = -1;
  T most{};
  box.for_each([&](int64_t at) {
    // Arithmetic, since a branch on the data would be mispredicted half the time.
    const int64_t wins = int{best < 0} | (int{!std::isnan(most)} & int{!(input[at] <= most)});
    best += wins * (at - best);
    most = input[best];
  });
  return best;
}

template <class T>
double average_or_norm(const Pool& pool, const Box& box, const T* input) {
  const bool is_norm = pool.kind == Pool::Kind::Norm;
  double sum = 0;
  box.for_each([&](int64_t at) {
    const double value = input[at];
    sum += !is_norm ? value : pool.power == 2 ? value * value : std::pow(std::abs(value), pool.power);
  });
  return !is_norm ? sum / box.divisor() : pool.power == 2 ? std::sqrt(sum) : std::pow(sum, 1 / pool.power);
}

}  // namespace

template <class T>
void pool_plainly(const Pool& pool, const T* input, T* output, int64_t* indices, bool column_major) {
  using Limits = std::numeric_limits<T>;
  constexpr int64_t kWindowsBetweenChecks = 1024;
  int64_t windows = pool.planes;
  int64_t taps = 1;
  for (const WindowAxis& axis : pool.geometry.axes) {
    windows *= axis.windows;
    taps *= std::min(axis.kernel, axis.image);
  }
  parallel_ranges(windows, 16 + taps, [&](int64_t begin, int64_t end) {
    std::optional<Box> current;
    for (int64_t window = begin; window < end; ++window) {
      if (window % kWindowsBetweenChecks == 0) check_deadline();
      if (!current || !current->slide(pool.geometry.axes.back())) current.emplace(pool, window);
      const Box& box = *current;
      if (pool.kind != Pool::Kind::Max) {
        if constexpr (std::is_floating_point_v<T>)
          output[window] = static_cast<T>(average_or_norm(pool, box, input));
        continue;
      }
      int64_t best = find_maximum(box, input);
      if (output != nullptr)
        output[window] = best >= 0              ? input[best]
                         : Limits::has_infinity ? -Limits::infinity()
                                                : Limits::lowest();
      if (best >= 0 && column_major) best = box.plane() + to_column_major(pool.geometry, best - box.plane());
      if (indices != nullptr) indices[window] = best;
    }
  });
}

template void pool_plainly(const Pool&, const float*, float*, int64_t*, bool);
template void pool_plainly(const Pool&, const double*, double*, int64_t*, bool);
template void pool_plainly(const Pool&, const int8_t*, int8_t*, int64_t*, bool);
template void pool_plainly(const Pool&, const uint8_t*, uint8_t*, int64_t*, bool);

}  // namespace onnxrun::kernels
