// The inner loops of reductions.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/dtype.h"

namespace onnxrun::kernels {

enum class Fold { Sum, SumOfMagnitudes, SumOfSquares, Product, Max, Min };

// The type in which elements of T are folded.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double,
                                 std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

// totals[i] is the fold over j < length of source[i * step + j * stride]. `step` or `stride` is 1.
struct FoldTask {
  const void* source;
  void* totals;
  int64_t count;
  int64_t step;
  int64_t length;
  int64_t stride;
};
using FoldFunction = void (*)(const FoldTask&);

FoldFunction float32_fold_function(Fold fold);

// The fold of no elements.
template <Fold kFold, class T>
constexpr Total<T> empty_total() {
  using Limits = std::numeric_limits<T>;
  if constexpr (kFold == Fold::Max) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if constexpr (kFold == Fold::Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return kFold == Fold::Product ? 1 : 0;
}

// The fold that joins the totals of `fold`.
constexpr Fold joining(Fold fold) {
  return fold == Fold::SumOfMagnitudes || fold == Fold::SumOfSquares ? Fold::Sum : fold;
}

template <Fold kFold, class T>
T fold_one(T total, T x) {
  if constexpr (kFold == Fold::Max) return total < x || std::isnan(x) ? x : total;
  if constexpr (kFold == Fold::Min) return x < total || std::isnan(x) ? x : total;
  if constexpr (kFold == Fold::Product) return total * x;
  if constexpr (kFold == Fold::SumOfSquares) return total + x * x;
  if constexpr (kFold == Fold::SumOfMagnitudes && std::is_signed_v<T>) return x < 0 ? total - x : total + x;
  return total + x;
}

// Calls `visit.operator()<kFold>()`.
template <class Visitor>
auto with_fold(Fold fold, const Visitor& visit) {
  switch (fold) {
    case Fold::SumOfMagnitudes:
      return visit.template operator()<Fold::SumOfMagnitudes>();
    case Fold::SumOfSquares:
      return visit.template operator()<Fold::SumOfSquares>();
    case Fold::Product:
      return visit.template operator()<Fold::Product>();
    case Fold::Max:
      return visit.template operator()<Fold::Max>();
    case Fold::Min:
      return visit.template operator()<Fold::Min>();
    default:
      return visit.template operator()<Fold::Sum>();
  }
}

}  // namespace onnxrun::kernels
