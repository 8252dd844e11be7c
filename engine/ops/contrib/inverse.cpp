// Inverse, by Gauss-Jordan elimination in double precision. A singular matrix gives infinities or NaNs.
#include <algorithm>
#include <cmath>

#include "core/system/deadline.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

// Each row is one of the matrix and then one of the identity, and ends as the identity's and the inverse's.
void eliminate(double* rows, int64_t size) {
  const int64_t width = 2 * size;
  double* const end = rows + size * width;
  for (int64_t column = 0; column < size; ++column) {
    double* const top = rows + column * width;
    double* pivot = top;
    for (double* row = top; row != end; row += width) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + width, pivot);
    std::for_each(top, top + width, [divisor = top[column]](double& value) { value /= divisor; });
    for (double* row = rows; row != end; row += width) {
      const double factor = row[column];
      for (int64_t i = column; row != top && i < width; ++i) row[i] -= factor * top[i];
    }
    check_deadline();
  }
}

void inverse(OpContext& op) {
  const Shape& shape = op.shape(0);
  require(op.rank(0) >= 2 && shape.end()[-2] == shape.back(),
          "the input must hold square matrices, but is {}", shape);
  const int64_t size = shape.back();
  op.output(op.type(0));
  if (op.count(0) == 0) return;
  op.scratch(2 * size * size * sizeof(double));
  op.run<Floats>(op.dtype(0), "inverse", [size, count = op.count(0)]<class T>(const Buffers& io) {
    auto* rows = reinterpret_cast<double*>(io.scratch);
    for (int64_t first = 0; first < count; first += size * size) {
      for (int64_t row = 0; row < size; ++row) {
        double* identity = std::copy_n(io.in<T>(0) + first + row * size, size, rows + 2 * row * size);
        std::fill_n(identity, size, 0.0);
        identity[row] = 1;
      }
      eliminate(rows, size);
      for (int64_t row = 0; row < size; ++row)
        std::copy_n(rows + (2 * row + 1) * size, size, io.out<T>() + first + row * size);
    }
  });
}

const OperatorRows kRows{{"com.microsoft.Inverse", 1, 1, inverse, WidensHalves}};

}  // namespace
}  // namespace onnxrun
