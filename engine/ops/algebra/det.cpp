// Det, by Gaussian elimination in double precision.
#include <algorithm>
#include <cmath>

#include "core/system/deadline.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

double determinant(double* matrix, int64_t size) {
  // The exponent is kept apart, so that a product that ends in range cannot overflow on the way.
  double fraction = 1;
  long exponent = 0;
  for (int64_t column = 0; column < size; ++column) {
    double* top = matrix + column * size;
    double* pivot = top;
    for (double* row = top; row < matrix + size * size; row += size) {
      if (std::abs(row[column]) > std::abs(pivot[column]) || std::isnan(row[column])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    int shift = 0;
    fraction = std::frexp(fraction * (pivot != top ? -top[column] : top[column]), &shift);
    exponent += shift;
    if (top[column] == 0) continue;
    for (double* row = top + size; row < matrix + size * size; row += size) {
      const double factor = row[column] / top[column];
      for (int64_t i = column + 1; i < size; ++i) row[i] -= factor * top[i];
    }
    check_deadline();
  }
  return std::scalbln(fraction, exponent);
}

void det(OpContext& op) {
  const Shape& shape = op.shape(0);
  require(op.rank(0) >= 2 && shape.end()[-2] == shape.back(),
          "the input must hold square matrices, but is {}", shape);
  const int64_t size = shape.back();
  const Shape batch(shape.begin(), shape.end() - 2);
  op.output(op.dtype(0), batch);
  op.scratch(size * size * sizeof(double));
  op.run<Floats>(op.dtype(0), "determinant",
                 [size, count = element_count(batch)]<class T>(const Buffers& io) {
                   auto* matrix = reinterpret_cast<double*>(io.scratch);
                   for (int64_t i = 0; i < count; ++i) {
                     std::copy_n(io.in<T>(0) + i * size * size, size * size, matrix);
                     io.out<T>()[i] = static_cast<T>(determinant(matrix, size));
                   }
                 });
}

const OperatorRows kRows{{"Det", 11, 1, det, WidensHalves}};

}  // namespace
}  // namespace onnxrun
