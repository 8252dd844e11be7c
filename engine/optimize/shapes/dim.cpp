#include "optimize/shapes/dim.h"

#include <algorithm>

#include "optimize/shapes/trace.h"

namespace onnxrun {

int64_t Dim::pinned() const {
  alike(*this, sample_);
  return sample_;
}

Dim operator*(const Dim& a, const Dim& b) {
  const int64_t product = checked_mul(a.sample_, b.sample_);
  if (!a.varies() && (a.sample_ == 1 || !b.varies())) return b.varies() ? b : Dim(product);
  if (!b.varies() && b.sample_ == 1) return a;
  return (a.varies() ? a : b).trace_->relate(Trace::Relation::Product, a, b, product);
}

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  if (b.sample_ == 0 || a.sample_ % b.sample_ != 0) return std::nullopt;
  const int64_t quotient = a.sample_ / b.sample_;
  if (a.slot_ == b.slot_) return quotient;
  if (!b.varies() && b.sample_ == 1) return a;
  return (a.varies() ? a : b).trace_->relate(Trace::Relation::Quotient, a, b, quotient);
}

bool alike(const Dim& a, const Dim& b) {
  if (a.sample_ != b.sample_) return false;
  if (a.slot_ != b.slot_) (a.varies() ? a : b).trace_->relate(Trace::Relation::Equal, a, b);
  return true;
}

bool alike(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, {}, &Dim::sample, &Dim::sample) &&
         std::ranges::equal(a, b, [](const Dim& left, const Dim& right) { return alike(left, right); });
}

Shape samples(const Dims& dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::sample);
  return shape;
}

Shape pinned(const Dims& dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::pinned);
  return shape;
}

Dims permute(const Dims& dims, const Ints& order) {
  Dims result;
  for (const int64_t index : order) result.push_back(dims[index]);
  return result;
}

Value value_of(DataType dtype, const Dims& dims) {
  Value value{.type = TensorType{dtype, samples(dims)}};
  if (std::ranges::none_of(dims, &Dim::varies)) return value;
  for (const Dim& dim : dims) value.axis_slots.push_back(dim.slot());
  return value;
}

}  // namespace onnxrun
