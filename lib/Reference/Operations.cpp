// The meaning of each scalar operation, and the error that it may add.

#include "einsum/Reference/Operations.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

namespace einsum::check {
namespace {

using Complex = std::complex<double>;
using Arg = const Number &;
using Type = ElementType;

struct Entry {
  std::string_view name;
  size_t arity;
  Operation::Function function;
};

constexpr Number anything = {.error = INFINITY};

double magnitudeOf(Complex value) {
  return value.imag() == 0 ? std::abs(value.real()) : std::abs(value);
}

/// Calls `f` on as many of the operands as it takes.
template <typename F, typename T>
auto applyTo(F f, T a, T b, T c) {
  if constexpr (std::is_invocable_v<F, T>)
    return f(a);
  else if constexpr (std::is_invocable_v<F, T, T>)
    return f(a, b);
  else
    return f(a, b, c);
}

template <typename F, typename T>
constexpr size_t arityOf = std::is_invocable_v<F, T>      ? 1
                           : std::is_invocable_v<F, T, T> ? 2
                                                          : 3;

/// Applies `f`, and finds the error by moving each operand to both ends of its
/// own bound.
template <typename T, typename F>
Number propagate(F f, Arg a, Arg b, Arg c) {
  std::array<Complex, 3> at = {a.value, b.value, c.value};
  std::array<double, 3> errors = {a.error, b.error, c.error};
  auto evaluate = [&]() -> Complex {
    if constexpr (std::is_same_v<T, double>)
      return applyTo(f, at[0].real(), at[1].real(), at[2].real());
    else
      return applyTo(f, at[0], at[1], at[2]);
  };
  Number result = {evaluate()};
  for (size_t i = 0; i < arityOf<F, T>; ++i) {
    if (errors[i] == 0)
      continue;
    Complex centre = at[i];
    double worst = 0;
    for (double step : {-errors[i], errors[i]}) {
      at[i] = centre + (std::is_same_v<T, double> ? step : Complex(step, step));
      double moved = magnitudeOf(evaluate() - result.value);
      // The bound reaches out of the function's domain.
      if (std::isnan(moved) && std::isfinite(magnitudeOf(result.value)))
        moved = INFINITY;
      worst = std::max(worst, moved);
    }
    at[i] = centre;
    result.error += std::isinf(errors[i]) ? INFINITY : worst;
  }
  return result;
}

/// A function whose result needs no rounding.
template <typename T, typename F>
constexpr Entry exact(std::string_view name, F) {
  return {name, arityOf<F, T>, [](Arg a, Arg b, Arg c, Type, Type) {
            return propagate<T>(F(), a, b, c);
          }};
}

/// A function that is rounded once.
template <typename T, typename F>
constexpr Entry rounded(std::string_view name, F) {
  return {name, arityOf<F, T>, [](Arg a, Arg b, Arg c, Type, Type to) {
            return allowRounding(propagate<T>(F(), a, b, c), to);
          }};
}

/// A library function. CUDA documents errors of up to 6 units in the last
/// place, and a complex function is made of a few real ones. Halves use f32's.
template <typename T, typename F>
constexpr Entry library(std::string_view name, F) {
  return {name, arityOf<F, T>, [](Arg a, Arg b, Arg c, Type, Type to) {
            Number result = propagate<T>(F(), a, b, c);
            Type wide = precisionOf(to) < 24 ? Type::F32 : to;
            result.error += (plan::isComplex(to) ? 48 : 16) *
                            halfUlp(magnitudeOf(result.value), wide);
            return allowRounding(result, to);
          }};
}

uint64_t unsignedBits(Arg a, Type type) {
  int unused = 64 - precisionOf(type);
  return static_cast<uint64_t>(a.integer) << unused >> unused;
}

int64_t signedBits(Arg a, Type type) {
  int unused = 64 - precisionOf(type);
  return static_cast<int64_t>(static_cast<uint64_t>(a.integer) << unused) >>
         unused;
}

template <typename T>
T bitsOf(Arg a, Type type) {
  if constexpr (std::is_signed_v<T>)
    return signedBits(a, type);
  else
    return unsignedBits(a, type);
}

/// `F` gives nothing where MLIR leaves the result undefined.
template <typename T, typename F>
constexpr Entry integer(std::string_view name, F) {
  return {name, arityOf<F, T>, [](Arg a, Arg b, Arg c, Type from, Type to) {
            std::optional<uint64_t> result =
                applyTo(F(), bitsOf<T>(a, from), bitsOf<T>(b, from), T());
            if (!result || a.error > 0 || b.error > 0)
              return anything;
            return Number{.integer = wrapTo(*result, to)};
          }};
}

template <typename T, typename F>
constexpr Entry division(std::string_view name, F) {
  return integer<T>(name, [](T a, T b) -> std::optional<uint64_t> {
    if (b == 0 || (std::is_signed_v<T> && b == T(-1) && a == T(INT64_MIN)))
      return std::nullopt;
    return F()(a, b);
  });
}

template <typename T, typename F>
constexpr Entry shift(std::string_view name, F) {
  return {name, 2, [](Arg a, Arg b, Arg, Type from, Type to) {
            uint64_t places = unsignedBits(b, from);
            if (a.error > 0 || b.error > 0 ||
                places >= static_cast<uint64_t>(precisionOf(from)))
              return anything;
            return Number{.integer =
                              wrapTo(F()(bitsOf<T>(a, from), places), to)};
          }};
}

template <typename T>
constexpr Entry integerToFloat(std::string_view name) {
  return {name, 1, [](Arg a, Arg, Arg, Type from, Type to) {
            Number result = {.value = static_cast<double>(bitsOf<T>(a, from)),
                             .error = a.error};
            return precisionOf(from) <= precisionOf(to)
                       ? result
                       : allowRounding(result, to);
          }};
}

template <bool IsSigned>
Number floatToInteger(Arg a, Arg, Arg, Type, Type to) {
  double low = std::trunc(a.value.real() - a.error);
  double limit = std::ldexp(1.0, std::min(63, precisionOf(to) - IsSigned));
  if (low != std::trunc(a.value.real() + a.error) || low >= limit ||
      low < (IsSigned ? -limit : 0))
    return anything;
  return {.integer = static_cast<int64_t>(low)};
}

/// `Outcomes` holds the cases that give true.
enum : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
template <unsigned Outcomes>
Number compareFloats(Arg a, Arg b, Arg, Type, Type) {
  double margin = a.error + b.error;
  if (margin > 0 && magnitudeOf(a.value - b.value) <= margin)
    return anything;
  double x = a.value.real(), y = b.value.real();
  unsigned outcome = Unordered;
  if (a.value == b.value)
    outcome = Equal;
  else if (x != y && !std::isunordered(x, y))
    outcome = x < y ? Less : Greater;
  return {.integer = (outcome & Outcomes) != 0};
}

Number select(Arg condition, Arg a, Arg b, Type, Type) {
  Number result = condition.integer & 1 ? a : b;
  if (condition.error == 0)
    return result;
  if (a.integer != b.integer)
    return anything;
  result.error = magnitudeOf(a.value - b.value) + std::max(a.error, b.error);
  return result;
}

/// One known operand may settle the result, as `false` does that of an "and".
template <bool IsOr>
Number bitwise(Arg a, Arg b, Arg, Type from, Type to) {
  auto settles = [&](Arg x) {
    return x.error == 0 && signedBits(x, from) == (IsOr ? -1 : 0);
  };
  if ((a.error > 0 || b.error > 0) && !settles(a) && !settles(b))
    return anything;
  return {.integer =
              wrapTo(IsOr ? a.integer | b.integer : a.integer & b.integer, to)};
}

Number multiply(Arg a, Arg b, Arg, Type, Type to) {
  double x = magnitudeOf(a.value), y = magnitudeOf(b.value);
  Number result = {a.value.real() * b.value.real()};
  if (a.error > 0 || b.error > 0)
    result.error = std::isinf(a.error + b.error)
                       ? INFINITY
                       : x * b.error + y * a.error + a.error * b.error;
  if (!plan::isComplex(to))
    return allowRounding(result, to);
  // Each part is a sum of two products, which may cancel.
  result.value = a.value * b.value;
  result.error = 1.5 * result.error + 4 * unitRoundoff(to) * x * y;
  return result;
}

Number multiplyAdd(Arg a, Arg b, Arg c, Type from, Type to) {
  Number result = multiply(a, b, c, from, to);
  result.value += c.value;
  result.error += c.error;
  return allowRounding(result, to);
}

Number changePrecision(Arg a, Arg, Arg, Type from, Type to) {
  return plan::elementSize(to) > plan::elementSize(from) ? a
                                                         : allowRounding(a, to);
}

/// tf32 has the digits of f16 and the range of f32.
Number roundToTF32(Arg a, Arg, Arg, Type, Type) {
  Number result = a;
  result.error += 0x1p13 * halfUlp(magnitudeOf(a.value) + a.error, Type::F32);
  return result;
}

Number reinterpret(Arg a, Arg, Arg, Type from, Type to) {
  std::array<std::byte, 16> bytes = {};
  storeNumber(a, from, bytes.data());
  return a.error > 0 ? anything : loadNumber(bytes.data(), to);
}

Number powerWithInteger(Arg a, Arg b, Arg, Type, Type to) {
  auto exponent = static_cast<double>(b.integer);
  Number result = propagate<double>(
      [&](double x) { return std::pow(x, exponent); }, a, a, a);
  result.error += b.error + 4 * (4 + std::abs(exponent)) *
                                halfUlp(magnitudeOf(result.value), to);
  return result;
}

/// `F` tells whether a number is of some kind.
template <typename F>
constexpr Entry classify(std::string_view name, F) {
  return {name, 1, [](Arg a, Arg, Arg, Type, Type) {
            return std::isinf(a.error) ? anything
                                       : Number{.integer = F()(a.value.real())};
          }};
}

template <bool Leading>
Number countZeros(Arg a, Arg, Arg, Type from, Type to) {
  uint64_t bits = unsignedBits(a, from);
  int width = precisionOf(from);
  int count = Leading ? std::countl_zero(bits) - (64 - width)
                      : std::min(std::countr_zero(bits), width);
  return a.error > 0 ? anything : Number{.integer = wrapTo(count, to)};
}

using S = int64_t;
using U = uint64_t;
using D = double;
using C = Complex;

#define REAL_FUNCTION(name)                                                    \
  library<D>("math." #name, [](D x) { return std::name(x); })
#define COMPLEX_FUNCTION(name)                                                 \
  library<C>("complex." #name, [](C x) { return std::name(x); })

constexpr Entry entries[] = {
    rounded<D>("arith.addf", std::plus<>()),
    rounded<D>("arith.subf", std::minus<>()),
    rounded<D>("arith.divf", std::divides<>()),
    {"arith.mulf", 2, multiply},
    {"math.fma", 3, multiplyAdd},
    exact<D>("arith.negf", std::negate<>()),
    exact<D>("arith.remf", [](D a, D b) { return std::fmod(a, b); }),
    exact<D>("arith.maxnumf", [](D a, D b) { return std::fmax(a, b); }),
    exact<D>("arith.minnumf", [](D a, D b) { return std::fmin(a, b); }),
    exact<D>("arith.maximumf",
             [](D a, D b) { return a > b || std::isnan(a) ? a : b; }),
    exact<D>("arith.minimumf",
             [](D a, D b) { return a < b || std::isnan(a) ? a : b; }),
    {"arith.extf", 1, changePrecision},
    {"arith.truncf", 1, changePrecision},
    {"arith.truncf.tf32", 1, roundToTF32},
    {"arith.bitcast", 1, reinterpret},
    {"arith.select", 3, select},
    integerToFloat<S>("arith.sitofp"),
    integerToFloat<U>("arith.uitofp"),
    {"arith.fptosi", 1, floatToInteger<true>},
    {"arith.fptoui", 1, floatToInteger<false>},

    {"arith.cmpf.false", 2, compareFloats<0>},
    {"arith.cmpf.oeq", 2, compareFloats<Equal>},
    {"arith.cmpf.ogt", 2, compareFloats<Greater>},
    {"arith.cmpf.oge", 2, compareFloats<Greater | Equal>},
    {"arith.cmpf.olt", 2, compareFloats<Less>},
    {"arith.cmpf.ole", 2, compareFloats<Less | Equal>},
    {"arith.cmpf.one", 2, compareFloats<Less | Greater>},
    {"arith.cmpf.ord", 2, compareFloats<Less | Equal | Greater>},
    {"arith.cmpf.ueq", 2, compareFloats<Unordered | Equal>},
    {"arith.cmpf.ugt", 2, compareFloats<Unordered | Greater>},
    {"arith.cmpf.uge", 2, compareFloats<Unordered | Greater | Equal>},
    {"arith.cmpf.ult", 2, compareFloats<Unordered | Less>},
    {"arith.cmpf.ule", 2, compareFloats<Unordered | Less | Equal>},
    {"arith.cmpf.une", 2, compareFloats<Unordered | Less | Greater>},
    {"arith.cmpf.uno", 2, compareFloats<Unordered>},
    {"arith.cmpf.true", 2, compareFloats<Unordered | Less | Equal | Greater>},

    integer<U>("arith.addi", std::plus<>()),
    integer<U>("arith.subi", std::minus<>()),
    integer<U>("arith.muli", std::multiplies<>()),
    {"arith.andi", 2, bitwise</*IsOr=*/false>},
    {"arith.ori", 2, bitwise</*IsOr=*/true>},
    integer<U>("arith.xori", std::bit_xor<>()),
    integer<S>("arith.maxsi", [](S a, S b) { return std::max(a, b); }),
    integer<S>("arith.minsi", [](S a, S b) { return std::min(a, b); }),
    integer<U>("arith.maxui", [](U a, U b) { return std::max(a, b); }),
    integer<U>("arith.minui", [](U a, U b) { return std::min(a, b); }),
    division<S>("arith.divsi", std::divides<>()),
    division<U>("arith.divui", std::divides<>()),
    division<S>("arith.remsi", std::modulus<>()),
    division<U>("arith.remui", std::modulus<>()),
    division<U>("arith.ceildivui",
                [](U a, U b) { return a / b + (a % b != 0); }),
    division<S>("arith.ceildivsi",
                [](S a, S b) { return a / b + (a % b && (a ^ b) >= 0); }),
    division<S>("arith.floordivsi",
                [](S a, S b) { return a / b - (a % b && (a ^ b) < 0); }),
    shift<U>("arith.shli", [](U a, U b) { return a << b; }),
    shift<U>("arith.shrui", [](U a, U b) { return a >> b; }),
    shift<S>("arith.shrsi", [](S a, U b) { return a >> b; }),
    integer<S>("arith.extsi", std::identity()),
    integer<U>("arith.extui", std::identity()),
    integer<U>("arith.trunci", std::identity()),
    integer<S>("arith.index_cast", std::identity()),
    integer<U>("arith.index_castui", std::identity()),
    integer<S>("math.absi", [](S a) { return a < 0 ? -U(a) : U(a); }),
    integer<U>("math.ctpop", [](U a) { return std::popcount(a); }),
    {"math.ctlz", 1, countZeros<true>},
    {"math.cttz", 1, countZeros<false>},
    integer<S>("arith.cmpi.eq", std::equal_to<>()),
    integer<S>("arith.cmpi.ne", std::not_equal_to<>()),
    integer<S>("arith.cmpi.slt", std::less<>()),
    integer<S>("arith.cmpi.sle", std::less_equal<>()),
    integer<S>("arith.cmpi.sgt", std::greater<>()),
    integer<S>("arith.cmpi.sge", std::greater_equal<>()),
    integer<U>("arith.cmpi.ult", std::less<>()),
    integer<U>("arith.cmpi.ule", std::less_equal<>()),
    integer<U>("arith.cmpi.ugt", std::greater<>()),
    integer<U>("arith.cmpi.uge", std::greater_equal<>()),

    classify("math.isnan", [](D x) { return std::isnan(x); }),
    classify("math.isinf", [](D x) { return std::isinf(x); }),
    classify("math.isfinite", [](D x) { return std::isfinite(x); }),
    exact<D>("math.absf", [](D x) { return std::abs(x); }),
    exact<D>("math.ceil", [](D x) { return std::ceil(x); }),
    exact<D>("math.floor", [](D x) { return std::floor(x); }),
    exact<D>("math.trunc", [](D x) { return std::trunc(x); }),
    exact<D>("math.round", [](D x) { return std::round(x); }),
    exact<D>("math.roundeven", [](D x) { return std::nearbyint(x); }),
    exact<D>("math.copysign", [](D a, D b) { return std::copysign(a, b); }),
    exact<D>(
        "math.clampf",
        [](D x, D low, D high) { return std::max(std::min(x, high), low); }),
    library<D>("math.rsqrt", [](D x) { return 1 / std::sqrt(x); }),
    library<D>("math.powf", [](D a, D b) { return std::pow(a, b); }),
    library<D>("math.atan2", [](D a, D b) { return std::atan2(a, b); }),
    {"math.fpowi", 2, powerWithInteger},
    REAL_FUNCTION(sqrt),
    REAL_FUNCTION(cbrt),
    REAL_FUNCTION(exp),
    REAL_FUNCTION(exp2),
    REAL_FUNCTION(expm1),
    REAL_FUNCTION(log),
    REAL_FUNCTION(log2),
    REAL_FUNCTION(log10),
    REAL_FUNCTION(log1p),
    REAL_FUNCTION(sin),
    REAL_FUNCTION(cos),
    REAL_FUNCTION(tan),
    REAL_FUNCTION(asin),
    REAL_FUNCTION(acos),
    REAL_FUNCTION(atan),
    REAL_FUNCTION(sinh),
    REAL_FUNCTION(cosh),
    REAL_FUNCTION(tanh),
    REAL_FUNCTION(asinh),
    REAL_FUNCTION(acosh),
    REAL_FUNCTION(atanh),
    REAL_FUNCTION(erf),
    REAL_FUNCTION(erfc),

    rounded<C>("complex.add", std::plus<>()),
    rounded<C>("complex.sub", std::minus<>()),
    {"complex.mul", 2, multiply},
    library<C>("complex.div", std::divides<>()),
    exact<C>("complex.neg", std::negate<>()),
    exact<C>("complex.conj", [](C x) { return std::conj(x); }),
    exact<C>("complex.re", [](C x) { return x.real(); }),
    exact<C>("complex.im", [](C x) { return x.imag(); }),
    exact<D>("complex.create", [](D a, D b) { return C(a, b); }),
    {"complex.eq", 2, compareFloats<Equal>},
    {"complex.neq", 2, compareFloats<Unordered | Less | Greater>},
    library<C>("complex.angle", [](C x) { return std::arg(x); }),
    library<C>("complex.rsqrt", [](C x) { return 1.0 / std::sqrt(x); }),
    library<C>("complex.pow", [](C a, C b) { return std::pow(a, b); }),
    COMPLEX_FUNCTION(abs),
    COMPLEX_FUNCTION(sqrt),
    COMPLEX_FUNCTION(exp),
    COMPLEX_FUNCTION(log),
    COMPLEX_FUNCTION(sin),
    COMPLEX_FUNCTION(cos),
    COMPLEX_FUNCTION(tan),
    COMPLEX_FUNCTION(tanh),
};

} // namespace

Result<Operation> Operation::find(std::string_view name, size_t arity,
                                  ElementType from, ElementType to) {
  const Entry *entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == std::end(entries) || entry->arity != arity)
    return refuse("the checker has no reference for '" + std::string(name) +
                  "'");
  Operation operation;
  operation.function = entry->function;
  operation.from = from;
  operation.to = to;
  return operation;
}

} // namespace einsum::check
