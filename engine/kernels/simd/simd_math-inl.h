// Float32 functions on Highway vectors. They are good to a few units in the last place, also near zero, and
// NaN and infinity go through them as they do through the formulas.
#if defined(ONNXRUN_KERNELS_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXRUN_KERNELS_SIMD_MATH_INL_H
#undef ONNXRUN_KERNELS_SIMD_MATH_INL_H
#else
#define ONNXRUN_KERNELS_SIMD_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/simd/activation.h"

HWY_BEFORE_NAMESPACE();
namespace onnxrun::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// These keep a NaN in `x`. x86 gives the second operand when either is NaN.
template <class V>
HWY_INLINE V at_least(V x, V low) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
template <class V>
HWY_INLINE V at_most(V x, V high) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}
template <class D, class V>
HWY_INLINE V clip(D d, V x, float low, float high) {
  return at_most(at_least(x, hn::Set(d, low)), hn::Set(d, high));
}

// A function is a long chain of steps that each wait for the last, and the CPU cannot look far enough ahead
// to overlap several chains. So the costly ones also take four vectors, and do `each` step on all of them.
template <class V>
struct Four {
  V a, b, c, e;
};

template <class Step, class V, class... Others>
HWY_INLINE V each(const Step& step, V x, Others... others) {
  return step(x, others...);
}
template <class Step, class V, class... Others>
HWY_INLINE Four<V> each(const Step& step, Four<V> x, Four<Others>... others) {
  return {step(x.a, others.a...), step(x.b, others.b...), step(x.c, others.c...), step(x.e, others.e...)};
}

template <class D>
HWY_INLINE Four<hn::Vec<D>> load_four(D d, const float* from) {
  const size_t n = hn::Lanes(d);
  return {hn::LoadU(d, from), hn::LoadU(d, from + n), hn::LoadU(d, from + 2 * n), hn::LoadU(d, from + 3 * n)};
}
template <class D, class V>
HWY_INLINE void store_four(Four<V> x, D d, float* to) {
  const size_t n = hn::Lanes(d);
  hn::StoreU(x.a, d, to);
  hn::StoreU(x.b, d, to + n);
  hn::StoreU(x.c, d, to + 2 * n);
  hn::StoreU(x.e, d, to + 3 * n);
}

// The coefficients start with the constant term. Those in this file are minimax fits.
template <class D, class V, class... Higher>
HWY_INLINE V polynomial(D d, V x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return each([=](auto) HWY_ATTR { return hn::Set(d, lowest); }, x);
  } else {
    return each([=](auto rest, auto v) HWY_ATTR { return hn::MulAdd(rest, v, hn::Set(d, lowest)); },
                polynomial(d, x, higher...), x);
  }
}

// Adding this rounds a small float to an integer n, and leaves n + 127 in the lowest bits.
inline constexpr float kExponentRounder = 0x1.8p23F + 127;

// 2^n, from n + kExponentRounder, for n in [-126, 127].
template <class D, class V>
HWY_INLINE V power_of_two(D d, V rounded) {
  return hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
}

// Gives the r of e^x = 2^n * e^r, and sets `rounded` to n + kExponentRounder.
template <class D, class V>
HWY_INLINE V exp_remainder(D d, V x, V& rounded) {
  rounded = polynomial(d, x, kExponentRounder, 1.44269504F);
  const auto remainder = [=](auto v, auto shifted) HWY_ATTR {
    const auto n = hn::Sub(shifted, hn::Set(d, kExponentRounder));
    return hn::MulAdd(n, hn::Set(d, 2.12194440e-4F), hn::NegMulAdd(n, hn::Set(d, 0.693359375F), v));
  };
  return each(remainder, x, rounded);
}

// Likewise the f of e^x = 2^n * (1 + f).
template <class D, class V>
HWY_INLINE V exp_fraction(D d, V x, V& rounded) {
  const V r = exp_remainder(d, x, rounded);
  const V tail = polynomial(d, r, 0.5F, 0.166665424F, 0.0416662803F, 0.00836665935F, 0.00139465803F);
  return each([](auto v, auto rest) HWY_ATTR { return hn::MulAdd(hn::Mul(v, v), rest, v); }, r, tail);
}

// x / (1 + e^power), whose exponential needs less care than e^x alone. It is infinite from 88.4 on.
template <class D, class V>
HWY_INLINE V over_one_plus_exp(D d, V x, V power) {
  V rounded;
  const V r = exp_remainder(d, each([=](auto v) HWY_ATTR { return clip(d, v, -30, 88.7F); }, power), rounded);
  const V mantissa =
      polynomial(d, r, 1.0F, 0.999999707F, 0.499991492F, 0.166676366F, 0.041897972F, 0.0082903F);
  const auto divide = [=](auto v, auto m, auto n)
                          HWY_ATTR { return hn::Div(v, hn::MulAdd(m, power_of_two(d, n), hn::Set(d, 1))); };
  return each(divide, x, mantissa, rounded);
}

// Zero below -86.5, where results come close to the subnormals, which are slow to compute with.
template <class D, class V>
HWY_INLINE V exp(D d, V x) {
  constexpr float kLowest = -86.5F;
  V rounded;
  const V fraction =
      exp_fraction(d, each([=](auto v) HWY_ATTR { return clip(d, v, kLowest, 89); }, x), rounded);
  const auto scale = [=](auto v, auto f, auto n) HWY_ATTR {
    const auto half_scale = power_of_two(d, hn::Sub(n, hn::Set(d, 1)));  // 2^128 itself is no float
    const auto result = hn::Mul(hn::MulAdd(f, hn::Set(d, 2), hn::Set(d, 2)), half_scale);
    return hn::IfThenZeroElse(hn::Lt(v, hn::Set(d, kLowest)), result);
  };
  return each(scale, x, fraction, rounded);
}

// e^x - 1, for x up to 88.
template <class D, class V>
HWY_INLINE V expm1(D d, V x) {
  V rounded;
  const V f = exp_fraction(d, clip(d, x, -20, 88), rounded);
  const V scale = power_of_two(d, rounded);
  return hn::MulAdd(f, scale, hn::Sub(scale, hn::Set(d, 1)));
}

template <class D, class V>
HWY_INLINE V tanh(D d, V x) {
  const V grown = expm1(d, at_most(hn::Abs(hn::Add(x, x)), hn::Set(d, 20)));
  return hn::CopySignToAbs(hn::Div(grown, hn::Add(grown, hn::Set(d, 2))), x);
}

template <class D, class V>
HWY_INLINE V sigmoid(D d, V x) {
  return over_one_plus_exp(d, polynomial(d, x, 1.0F), each([](auto v) HWY_ATTR { return hn::Neg(v); }, x));
}

// The chance that a standard normal variable exceeds |x|, within 2e-7. Its logarithm is nearly a parabola.
template <class D, class V>
HWY_INLINE V normal_tail(D d, V x) {
  constexpr float kEnd = 6.5F;
  const V a = each([=](auto v) HWY_ATTR { return at_most(hn::Abs(v), hn::Set(d, kEnd)); }, x);
  const V power = polynomial(d, a, -1.0F, -1.15111451F, -0.459109547F, -0.0528292256F, 0.00756654678F,
                             -0.000521674068F, -3.26013107e-05F, 9.03072036e-06F, -4.92715717e-07F);
  const auto rounder = hn::Set(d, kExponentRounder);
  const V rounded = each([=](auto p) HWY_ATTR { return hn::Add(p, rounder); }, power);
  const V r = each([=](auto p, auto n) HWY_ATTR { return hn::Sub(p, hn::Sub(n, rounder)); }, power, rounded);
  const V mantissa =
      polynomial(d, r, 1.0F, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151272F, 0.0013264726F);
  const auto scale = [=](auto v, auto m, auto n) HWY_ATTR {
    return hn::IfThenZeroElse(hn::Eq(v, hn::Set(d, kEnd)), hn::Mul(m, power_of_two(d, n)));
  };
  return each(scale, a, mantissa, rounded);
}

template <class D, class V>
HWY_INLINE V erf(D d, V x) {
  const V slope =
      polynomial(d, hn::Mul(x, x), 1.12837909F, -0.376119677F, 0.112740687F, -0.0263696434F, 0.00416712641F);
  const V tail = normal_tail(d, hn::Mul(x, hn::Set(d, 1.41421356F)));
  const V far = hn::CopySignToAbs(hn::NegMulAdd(tail, hn::Set(d, 2), hn::Set(d, 1)), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, 0.75F)), hn::Mul(x, slope), far);
}

template <class D, class V>
HWY_INLINE V gelu(D d, V x) {
  const auto gate = [=](auto v, auto tail) HWY_ATTR {
    return hn::Mul(v, hn::IfNegativeThenElse(v, tail, hn::Sub(hn::Set(d, 1), tail)));
  };
  return each(gate, x, normal_tail(d, x));
}

template <class D, class V>
HWY_INLINE V swish(D d, V x, float alpha) {
  return over_one_plus_exp(d, x, each([=](auto v) HWY_ATTR { return hn::Mul(v, hn::Set(d, -alpha)); }, x));
}

template <class D, class V>
HWY_INLINE V gelu_tanh(D d, V x) {
  const auto cubic = [=](auto v) HWY_ATTR {
    return hn::Mul(v, polynomial(d, hn::Mul(v, v), -1.59576912F, -0.0713548163F));
  };
  return over_one_plus_exp(d, x, each(cubic, x));
}

template <class D, class V>
HWY_INLINE V hard_sigmoid(D d, V x, float alpha, float beta) {
  return clip(d, hn::MulAdd(x, hn::Set(d, alpha), hn::Set(d, beta)), 0, 1);
}

// Calls `body(function)` with the activation as a function from vector to vector, so that a loop in `body`
// holds no switch. `body` is compiled once for each kind.
template <class D, class Body>
HWY_INLINE void with_activation(D d, const Activation& activation, const Body& body) {
  using V = hn::Vec<D>;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case Activation::Kind::None:
      return body([](V x) HWY_ATTR { return x; });
    case Activation::Kind::Relu:
      return body([=](V x) HWY_ATTR { return at_least(x, hn::Zero(d)); });
    case Activation::Kind::LeakyRelu:
      return body([=](V x) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, hn::Set(d, alpha)), x);
      });
    case Activation::Kind::Clip:
      return body([=](V x) HWY_ATTR { return clip(d, x, alpha, beta); });
    case Activation::Kind::HardSigmoid:
      return body([=](V x) HWY_ATTR { return hard_sigmoid(d, x, alpha, beta); });
    case Activation::Kind::HardSwish:
      return body([=](V x) HWY_ATTR { return hn::Mul(x, hard_sigmoid(d, x, 1.0F / 6, 0.5F)); });
    case Activation::Kind::Sigmoid:
      return body([=](auto x) HWY_ATTR { return sigmoid(d, x); });
    case Activation::Kind::Swish:
      return body([=](auto x) HWY_ATTR { return swish(d, x, alpha); });
    case Activation::Kind::Tanh:
      return body([=](V x) HWY_ATTR { return tanh(d, x); });
    case Activation::Kind::Gelu:
      return body([=](auto x) HWY_ATTR { return gelu(d, x); });
    case Activation::Kind::GeluTanh:
      return body([=](auto x) HWY_ATTR { return gelu_tanh(d, x); });
  }
}

// Holds the code of every kind, so call it from a loop, not from each step of an unrolled one.
template <class D, class V>
HWY_INLINE V activate(D d, const Activation& activation, V x) {
  with_activation(d, activation, [&](auto function) HWY_ATTR { x = function(x); });
  return x;
}

// target[i] = function(sources[i]...). `target` may be one of the sources.
template <class Function, class... Sources>
HWY_INLINE void map_row(float* target, int64_t count, Function function, const Sources*... sources) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(function(hn::LoadU(d, sources + i)...), d, target + i);
  if (i < count) hn::StoreN(function(hn::LoadN(d, sources + i, count - i)...), d, target + i, count - i);
}

// `target` may be `source`.
inline void activate_row(const Activation& activation, const float* source, float* target, int64_t count) {
  if (activation.kind == Activation::Kind::None && source == target) return;
  const hn::ScalableTag<float> d;
  with_activation(d, activation, [&](auto function) HWY_ATTR {
    int64_t i = 0;
    if constexpr (std::is_invocable_v<decltype(function), Four<hn::Vec<decltype(d)>>>) {
      for (const auto step = static_cast<int64_t>(4 * hn::Lanes(d)); i + step <= count; i += step)
        store_four(function(load_four(d, source + i)), d, target + i);
    }
    map_row(target + i, count - i, function, source + i);
  });
}

}  // namespace onnxrun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
