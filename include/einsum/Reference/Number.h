// Numbers of every element type, held wide, with a bound on how far a correct
// kernel's result may lie from them.

#ifndef EINSUM_REFERENCE_NUMBER_H
#define EINSUM_REFERENCE_NUMBER_H

#include "einsum/Plan/Plan.h"

#include <complex>
#include <cstddef>

namespace einsum::check {

using plan::ElementType;
using plan::Result;
using plan::Status;

/// A failure that bad input caused.
inline Status refuse(std::string message) {
  return {EINSUM_ERROR_INVALID_ARGUMENT, std::move(message)};
}

/// Floating-point and complex types use `value`. Integers and booleans use
/// `integer`, extended as their type's sign says.
struct Number {
  std::complex<double> value;
  int64_t integer = 0;
  /// Infinite if any result is allowed.
  double error = 0;
};

/// Whether `type` is neither floating-point nor complex.
inline bool isIntegral(ElementType type) { return infoOf(type).isIntegral(); }
inline bool isUnsigned(ElementType type) { return infoOf(type).isUnsigned(); }
/// The bits of an integer, or of a significand with its leading one.
int precisionOf(ElementType type);
/// Half the distance from 1 to the next number of the type.
double unitRoundoff(ElementType type);
/// The most by which rounding to `type` moves a number of this magnitude.
double halfUlp(double magnitude, ElementType type);
/// To the nearest, with ties to even, and to infinity past the range.
double roundTo(double value, ElementType type);
/// Keeps the low bits that `type` has, and extends them by its sign.
int64_t wrapTo(uint64_t value, ElementType type);

Number loadNumber(const std::byte *from, ElementType type);
/// Rounds or wraps as needed.
void storeNumber(const Number &number, ElementType type, std::byte *to);
/// What `type` holds of `number`, with no error.
Number roundTo(const Number &number, ElementType type);
/// Converts as NumPy's astype does.
Number convert(const Number &number, ElementType from, ElementType to);
std::string toString(const Number &number, ElementType type);

/// Accounts for one rounding to `type`: widens the error, unless the number is
/// exact and the type holds it.
Number allowRounding(Number number, ElementType type);

/// A well-mixed function of two numbers: the source of all test data.
inline uint64_t mixBits(uint64_t seed, uint64_t index) {
  uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15 + seed * 0xD1342543DE82EF95;
  bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93;
  bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93;
  return bits ^ (bits >> 32);
}

/// Tallies how far results lie from their reference values.
class Comparison {
public:
  /// Returns false for the first result that is outside its bound, so that the
  /// caller can say where it was.
  bool add(const Number &actual, const Number &expected, ElementType type);
  /// Names the first wrong result.
  void locate(const std::string &place) { first = place + first; }
  /// Records a fault that is not a wrong value.
  void fail(std::string description);
  void merge(const Comparison &other);

  bool passed() const { return wrong == 0; }
  int64_t count() const { return compared; }
  /// The largest error, relative to the largest reference value.
  double maxError() const;
  /// Describes the first fault, and says how many there were.
  std::string failure() const;

private:
  int64_t compared = 0, wrong = 0;
  double largestError = 0, largestValue = 0, mergedError = 0;
  std::string first;
};

} // namespace einsum::check

#endif // EINSUM_REFERENCE_NUMBER_H
