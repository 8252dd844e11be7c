// A tensor seen as lines along one axis.
#pragma once

#include <algorithm>

#include "core/shape.h"
#include "core/system/threads.h"

namespace onnxrun {

struct Lines {
  // Neighbouring lines are walked together, so that memory is read in order.
  static constexpr int64_t kBundle = 256;

  Lines(const Shape& shape, int64_t axis)
      : outer(element_count(shape, 0, axis)),
        length(shape[axis]),
        inner(element_count(shape, axis + 1, std::ssize(shape))) {}

  int64_t count() const { return outer * inner; }
  // Where a line starts, in this tensor or in one whose lines have another length.
  int64_t start(int64_t line, int64_t line_length) const {
    return line / inner * line_length * inner + line % inner;
  }
  int64_t start(int64_t line) const { return start(line, length); }

  // Calls `task(first line, number of lines)` on bundles of lines that start side by side, in parallel.
  void for_each_bundle(Callback<int64_t, int64_t> task) const {
    parallel_ranges(count(), length, [&](int64_t line, int64_t end) {
      for (int64_t width = 0; line < end; line += width) {
        width = std::min({kBundle, inner - line % inner, end - line});
        task(line, width);
      }
    });
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace onnxrun
