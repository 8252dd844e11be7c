// The float32 operations in vector code.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "kernels/elementwise/row_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/row_functions_simd.cpp"
#include <hwy/foreach_target.h>
// Per-target headers come after foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "kernels/simd/gradual_exp-inl.h"
#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr D d;

template <class Function>
void unary_row(const Row& row) {
  map_row(row.out<float>(), row.count, Function(), row.in<float>(0));
}

template <class Function>
void binary_row(const Row& row) {
  map_row(row.out<float>(), row.count, Function(), row.in<float>(0), row.in<float>(1));
}

template <class Function>
void compare_row(const Row& row) {
  const hn::RebindToSigned<D> integers;
  const hn::Rebind<uint8_t, D> bytes;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto compare = [&](V a, V b) HWY_ATTR {
    return hn::DemoteTo(bytes,
                        hn::Neg(hn::VecFromMask(integers, hn::RebindMask(integers, Function()(a, b)))));
  };
  const auto* a = row.in<float>(0);
  const auto* b = row.in<float>(1);
  auto* y = row.out<uint8_t>();
  int64_t left = row.count;
  for (; left >= lanes; left -= lanes, a += lanes, b += lanes, y += lanes) {
    hn::StoreU(compare(hn::LoadU(d, a), hn::LoadU(d, b)), bytes, y);
  }
  if (left > 0) hn::StoreN(compare(hn::LoadN(d, a, left), hn::LoadN(d, b, left)), bytes, y, left);
}

// Row functions made of lambdas without captures.
template <class Function>
RowFunction unary(Function) {
  return unary_row<Function>;
}
template <class Function>
RowFunction binary(Function) {
  return binary_row<Function>;
}
template <class Function>
RowFunction compare(Function) {
  return compare_row<Function>;
}

HWY_NOINLINE V patch_outside(V x, V inside, V y, float (*scalar)(float)) {
  HWY_ALIGN float xs[hn::MaxLanes(d)];
  HWY_ALIGN float insides[hn::MaxLanes(d)];
  HWY_ALIGN float ys[hn::MaxLanes(d)];
  hn::Store(x, d, xs);
  hn::Store(inside, d, insides);
  hn::Store(y, d, ys);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if (xs[i] != insides[i]) ys[i] = scalar(xs[i]);
  }
  return hn::Load(d, ys);
}

// A vector function that holds on [kLow, kHigh], and the C library's for all the rest, NaN included.
template <V (*kVector)(V), float kLow, float kHigh, float (*kScalar)(float)>
void piecewise(const Row& row) {
  const auto evaluate = [](V x) HWY_ATTR {
    const V inside = hn::Min(hn::Max(x, hn::Set(d, kLow)), hn::Set(d, kHigh));
    const V y = kVector(inside);
    return HWY_LIKELY(hn::AllTrue(d, hn::Eq(x, inside))) ? y : patch_outside(x, inside, y, kScalar);
  };
  map_row(row.out<float>(), row.count, evaluate, row.in<float>(0));
}

// x - multiple * pi, without losing digits to the large phases of vocoders.
HWY_INLINE V take_off_pi(V x, V multiple) {
#if HWY_NATIVE_FMA
  const V rough = hn::NegMulAdd(multiple, hn::Set(d, 3.14159274F), x);
  return hn::MulAdd(multiple, hn::Set(d, 3.43024902e-15F),
                    hn::MulAdd(multiple, hn::Set(d, 8.74227766e-08F), rough));
#else
  const hn::Repartition<double, D> wide;
  const hn::Half<D> half;
  const auto pi = hn::Set(wide, 3.141592653589793);
  const auto upper = hn::NegMulAdd(hn::PromoteUpperTo(wide, multiple), pi, hn::PromoteUpperTo(wide, x));
  const auto lower = hn::NegMulAdd(hn::PromoteLowerTo(wide, multiple), pi, hn::PromoteLowerTo(wide, x));
  return hn::Combine(d, hn::DemoteTo(half, upper), hn::DemoteTo(half, lower));
#endif
}

// sin(x), or cos(x) if it is a quarter of a turn ahead.
template <int kQuarters>
HWY_INLINE V wave(V x) {
  const V rounder = hn::Set(d, 0x1.8p23F);
  const V lead = hn::Set(d, 0.5F * kQuarters);
  const V rounded = hn::Add(hn::MulAdd(x, hn::Set(d, 0.318309886F), lead), rounder);
  const V r = take_off_pi(x, hn::Sub(hn::Sub(rounded, rounder), lead));
  const V sine = hn::Mul(r, polynomial(d, hn::Mul(r, r), 1.0F, -0.166666666F, 0.00833333075F,
                                       -0.000198408206F, 2.75229249e-06F, -2.38453798e-08F));
  const auto sign_if_odd = hn::ShiftLeft<31>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded));
  return hn::Xor(sine, hn::BitCast(d, sign_if_odd));
}

V tangent(V x) { return hn::Div(wave<0>(x), wave<1>(x)); }
V logarithm(V x) { return hn::Log(d, x); }
V logarithm_of_one_plus(V x) { return hn::Log1p(d, x); }
V exponential_minus_one(V x) { return hn::CopySign(expm1(d, x), x); }
V arcsine(V x) { return hn::Asin(d, x); }
V arccosine(V x) { return hn::Acos(d, x); }
V arctangent(V x) { return hn::Atan(d, x); }
V area_sine(V x) { return hn::Asinh(d, x); }
V area_cosine(V x) { return hn::Acosh(d, x); }
V area_tangent(V x) { return hn::Atanh(d, x); }

V hyperbolic_sine(V x) {
  const V grown = expm1(d, hn::Abs(x));
  const V twice = hn::Add(grown, hn::Div(grown, hn::Add(grown, hn::Set(d, 1))));
  return hn::CopySignToAbs(hn::Mul(twice, hn::Set(d, 0.5F)), x);
}

V hyperbolic_cosine(V x) {
  const V grown = exp(d, hn::Abs(x));
  return hn::MulAdd(grown, hn::Set(d, 0.5F), hn::Div(hn::Set(d, 0.5F), grown));
}

V softplus(V x) { return hn::Add(at_least(x, hn::Zero(d)), hn::Log1p(d, exp(d, hn::Neg(hn::Abs(x))))); }

void activate_floats(const Row& row) {
  activate_row(row.settings.activation, row.in<float>(0), row.out<float>(), row.count);
}

RowFunction find_function(Operation operation) {
  using Op = Operation;
  constexpr float kPhase = 1e6F;
  constexpr float kBelowOne = 1 - FLT_EPSILON;
  switch (operation) {
    case Op::Add:
      return binary([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case Op::Sub:
      return binary([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
    case Op::Mul:
      return binary([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    case Op::Div:
      return binary([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
    case Op::Max:
      return binary([](V a, V b) HWY_ATTR { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); });
    case Op::Min:
      return binary([](V a, V b) HWY_ATTR { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); });
    case Op::PRelu:
      return binary([](V x, V a)
                        HWY_ATTR { return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, a), x); });
    case Op::Equal:
      return compare([](V a, V b) HWY_ATTR { return hn::Eq(a, b); });
    case Op::Greater:
      return compare([](V a, V b) HWY_ATTR { return hn::Gt(a, b); });
    case Op::GreaterOrEqual:
      return compare([](V a, V b) HWY_ATTR { return hn::Ge(a, b); });
    case Op::Abs:
      return unary([](V x) HWY_ATTR { return hn::Abs(x); });
    case Op::Neg:
      return unary([](V x) HWY_ATTR { return hn::Neg(x); });
    case Op::Sign:
      return unary([](V x) HWY_ATTR {
        return hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(d)), hn::CopySignToAbs(hn::Set(d, 1), x),
                              hn::Abs(x));
      });
    case Op::Floor:
      return unary([](V x) HWY_ATTR { return hn::Floor(x); });
    case Op::Ceil:
      return unary([](V x) HWY_ATTR { return hn::Ceil(x); });
    case Op::Round:
      return unary([](V x) HWY_ATTR { return hn::Round(x); });
    case Op::Sqrt:
      return unary([](V x) HWY_ATTR { return hn::Sqrt(x); });
    case Op::Exp:
      return unary([](V x) HWY_ATTR { return gradual_exp(d, x); });
    case Op::Expm1:
      return piecewise<exponential_minus_one, -FLT_MAX, 88.0F, expm1f>;
    case Op::Erf:
      return unary([](V x) HWY_ATTR { return erf(d, x); });
    case Op::Softplus:
      return unary([](V x) HWY_ATTR { return softplus(x); });
    case Op::Log:
      return piecewise<logarithm, FLT_MIN, FLT_MAX, logf>;
    case Op::Log1p:
      return piecewise<logarithm_of_one_plus, -kBelowOne, 1e38F, log1pf>;
    case Op::Sin:
      return piecewise<wave<0>, -kPhase, kPhase, sinf>;
    case Op::Cos:
      return piecewise<wave<1>, -kPhase, kPhase, cosf>;
    case Op::Tan:
      return piecewise<tangent, -kPhase, kPhase, tanf>;
    case Op::Asin:
      return piecewise<arcsine, -1.0F, 1.0F, asinf>;
    case Op::Acos:
      return piecewise<arccosine, -1.0F, 1.0F, acosf>;
    case Op::Atan:
      return piecewise<arctangent, -1e18F, 1e18F, atanf>;
    case Op::Sinh:
      return piecewise<hyperbolic_sine, -88.0F, 88.0F, sinhf>;
    case Op::Cosh:
      return piecewise<hyperbolic_cosine, -88.0F, 88.0F, coshf>;
    case Op::Asinh:
      return piecewise<area_sine, -1e18F, 1e18F, asinhf>;
    case Op::Acosh:
      return piecewise<area_cosine, 1.0F, 1e18F, acoshf>;
    case Op::Atanh:
      return piecewise<area_tangent, -kBelowOne, kBelowOne, atanhf>;
    case Op::Activate:
      return activate_floats;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxrun::kernels {

HWY_EXPORT(find_function);

RowFunction float32_row_function(Operation operation) {
  return HWY_DYNAMIC_DISPATCH(find_function)(operation);
}

}  // namespace onnxrun::kernels
#endif
