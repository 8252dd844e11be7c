// Each operation in plain C++, for every type.
#include "kernels/elementwise/row_functions.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace onnxrun::kernels {
namespace {

// A row function made of a lambda without captures.
template <class T, class Function>
RowFunction unary(Function) {
  return [](const Row& row) {
    const T* x = row.in<T>(0);
    T* y = row.out<T>();
    for (int64_t i = 0, count = row.count; i < count; ++i) y[i] = static_cast<T>(Function()(x[i]));
  };
}

template <class T, class Result = T, class Function>
RowFunction binary(Function) {
  return [](const Row& row) {
    const T* a = row.in<T>(0);
    const T* b = row.in<T>(1);
    auto* y = row.out<Result>();
    const int64_t count = row.count;
#pragma GCC ivdep
    for (int64_t i = 0; i < count; ++i) y[i] = static_cast<Result>(Function()(a[i], b[i]));
  };
}

// The hardware traps on these two divisors: on -1 when the dividend is the lowest integer.
template <class T>
bool is_plain_divisor(T divisor) {
  if (divisor == 0) fail(Fault::Run, "an integer is divided by zero");
  return !std::cmp_equal(divisor, -1);
}

template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) return is_plain_divisor(b) ? a / b : -a;
  return a / b;
}

template <class T>
T truncated_mod(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return is_plain_divisor(b) ? a % b : 0;
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
bool is_negative(T x) {
  return std::is_signed_v<T> && x < T{0};
}

template <class T>
T floored_mod(T a, T b) {
  const T rest = truncated_mod(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (rest == 0) return std::copysign(rest, b);
  }
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    T result = 1;
    if (is_negative(exponent)) base = divide<T>(1, base);  // 0, 1 or -1, so only the exponent's parity counts
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, base *= base) {
      if ((bits & 1) != 0) result *= base;
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

double activate(const Activation& activation, double x) {
  const auto clip = [](double v, double low, double high) { return std::min(std::max(v, low), high); };
  const auto sigmoid = [](double v) { return 1 / (1 + std::exp(-v)); };
  switch (activation.kind) {
    case Activation::Kind::None:
      return x;
    case Activation::Kind::Relu:
      return std::max(x, 0.0);
    case Activation::Kind::LeakyRelu:
      return x < 0 ? activation.alpha * x : x;
    case Activation::Kind::Clip:
      return clip(x, activation.alpha, activation.beta);
    case Activation::Kind::HardSigmoid:
      return clip(activation.alpha * x + activation.beta, 0, 1);
    case Activation::Kind::HardSwish:
      return x * clip(x / 6 + 0.5, 0, 1);
    case Activation::Kind::Sigmoid:
      return sigmoid(x);
    case Activation::Kind::Swish:
      return x * sigmoid(activation.alpha * x);
    case Activation::Kind::Tanh:
      return std::tanh(x);
    case Activation::Kind::Gelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::Kind::GeluTanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  }
  return x;
}

void activate_doubles(const Row& row) {
  for (int64_t i = 0; i < row.count; ++i)
    row.out<double>()[i] = activate(row.settings.activation, row.in<double>(0)[i]);
}

template <class Bits>
void where(const Row& row) {
  const auto* condition = row.in<uint8_t>(0);
  const Bits* yes = row.in<Bits>(1);
  const Bits* no = row.in<Bits>(2);
  Bits* y = row.out<Bits>();
  const int64_t count = row.count;
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    const Bits mask = condition[i] != 0 ? static_cast<Bits>(-1) : 0;
    y[i] = (yes[i] & mask) | (no[i] & ~mask);
  }
}

RowFunction where_function(int64_t size) {
  return size == 1   ? where<uint8_t>
         : size == 2 ? where<uint16_t>
         : size == 4 ? where<uint32_t>
                     : where<uint64_t>;
}

void convert_row(const Row& row) {
  convert(row.arguments[0], row.settings.from, row.target, row.settings.to, row.count, row.settings.rules);
}

RowFunction float64_function(Operation operation) {
  using enum Operation;
  using T = double;
  switch (operation) {
    case Floor:
      return unary<T>([](T x) { return std::floor(x); });
    case Ceil:
      return unary<T>([](T x) { return std::ceil(x); });
    case Round:
      return unary<T>([](T x) { return std::nearbyint(x); });
    case Sqrt:
      return unary<T>([](T x) { return std::sqrt(x); });
    case Exp:
      return unary<T>([](T x) { return std::exp(x); });
    case Expm1:
      return unary<T>([](T x) { return std::expm1(x); });
    case Log:
      return unary<T>([](T x) { return std::log(x); });
    case Log1p:
      return unary<T>([](T x) { return std::log1p(x); });
    case Erf:
      return unary<T>([](T x) { return std::erf(x); });
    case Softplus:
      return unary<T>([](T x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); });
    case Sin:
      return unary<T>([](T x) { return std::sin(x); });
    case Cos:
      return unary<T>([](T x) { return std::cos(x); });
    case Tan:
      return unary<T>([](T x) { return std::tan(x); });
    case Asin:
      return unary<T>([](T x) { return std::asin(x); });
    case Acos:
      return unary<T>([](T x) { return std::acos(x); });
    case Atan:
      return unary<T>([](T x) { return std::atan(x); });
    case Sinh:
      return unary<T>([](T x) { return std::sinh(x); });
    case Cosh:
      return unary<T>([](T x) { return std::cosh(x); });
    case Asinh:
      return unary<T>([](T x) { return std::asinh(x); });
    case Acosh:
      return unary<T>([](T x) { return std::acosh(x); });
    case Atanh:
      return unary<T>([](T x) { return std::atanh(x); });
    case Activate:
      return activate_doubles;
    default:
      return nullptr;
  }
}

template <class T>
RowFunction integer_function(Operation operation) {
  using enum Operation;
  using Bits = std::make_unsigned_t<T>;
  constexpr Bits kWidth = 8 * sizeof(T);
  switch (operation) {
    case And:
      return binary<T>([](T a, T b) { return a & b; });
    case Or:
      return binary<T>([](T a, T b) { return a | b; });
    case Xor:
      return binary<T>([](T a, T b) { return a ^ b; });
    case ShiftLeft:
      return binary<T>([](Bits a, Bits by) { return by < kWidth ? a << by : 0; });
    case ShiftRight:
      return binary<T>([](T a, Bits by) { return by < kWidth ? a >> by : -T{is_negative(a)}; });
    default:
      return nullptr;
  }
}

template <class T>
RowFunction number_function(Operation operation) {
  using enum Operation;
  switch (operation) {
    case Add:
      return binary<T>([](T a, T b) { return a + b; });
    case Sub:
      return binary<T>([](T a, T b) { return a - b; });
    case Mul:
      return binary<T>([](T a, T b) { return a * b; });
    case Div:
      return binary<T>([](T a, T b) { return divide(a, b); });
    case Max:
      return binary<T>([](T a, T b) { return a < b || std::isnan(b) ? b : a; });
    case Min:
      return binary<T>([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case Pow:
      return binary<T>([](T a, T b) { return power(a, b); });
    case TruncatedMod:
      return binary<T>([](T a, T b) { return truncated_mod(a, b); });
    case FlooredMod:
      return binary<T>([](T a, T b) { return floored_mod(a, b); });
    case PRelu:
      return binary<T>([](T x, T slope) { return is_negative(x) ? x * slope : x; });
    case Equal:
      return binary<T, bool>([](T a, T b) { return a == b; });
    case Greater:
      return binary<T, bool>([](T a, T b) { return a > b; });
    case GreaterOrEqual:
      return binary<T, bool>([](T a, T b) { return a >= b; });
    case Abs:
      return unary<T>([](T x) { return x > 0 || std::is_unsigned_v<T> ? x : 0 - x; });
    case Neg:
      return unary<T>([](T x) { return -x; });
    case Sign:
      return unary<T>([](T x) { return std::isnan(x) ? x : static_cast<T>((x > 0) - is_negative(x)); });
    default:
      if constexpr (std::is_integral_v<T>) return integer_function<T>(operation);
      return std::is_same_v<T, double> ? float64_function(operation) : nullptr;
  }
}

}  // namespace

RowFunction row_function(Operation operation, DataType dtype) {
  if (operation == Operation::Convert) return convert_row;
  if (operation == Operation::Where) return where_function(size_of(dtype));
  RowFunction function = dtype == DataType::Float32 ? float32_row_function(operation) : nullptr;
  if (function == nullptr)
    Numbers::dispatch(dtype, [&]<class T>() { function = number_function<T>(operation); });
  if (function == nullptr) refuse_type(dtype);
  return function;
}

}  // namespace onnxrun::kernels
