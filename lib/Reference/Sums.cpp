#include "einsum/Reference/Sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace einsum::check {

using Precision = plan::Step::Precision;

double roundingError(double terms, ElementType type) {
  // Halves are summed in f32.
  return 8 * std::min(unitRoundoff(type), 0x1p-24) * std::sqrt(terms);
}

double factorError(ElementType type, Precision precision) {
  if (precisionOf(type) != 24 || precision == Precision::IEEE)
    return 0;
  return precision == Precision::TF32 ? 0x1p-8 : 0x1p-19;
}

double quantumOf(std::complex<double> value) {
  auto ofPart = [](double part) -> double {
    if (part == 0)
      return INFINITY;
    auto bits = std::bit_cast<uint64_t>(std::abs(part));
    if (std::countr_zero(bits) >= 52)
      return std::abs(part);
    return std::abs(part) - std::bit_cast<double>(bits & (bits - 1));
  };
  return std::min(ofPart(value.real()), ofPart(value.imag()));
}

static std::optional<Number> identityOf(std::string_view combiner, int bits) {
  int64_t lowest = INT64_MIN >> (64 - bits);
  const std::pair<std::string_view, Number> identities[] = {
      {"arith.addf", {}},
      {"arith.addi", {}},
      {"arith.ori", {}},
      {"arith.xori", {}},
      {"arith.maxui", {}},
      {"complex.add", {}},
      {"arith.mulf", {1.0}},
      {"complex.mul", {1.0}},
      {"arith.muli", {.integer = 1}},
      {"arith.andi", {.integer = -1}},
      {"arith.minui", {.integer = -1}},
      {"arith.maxsi", {.integer = lowest}},
      {"arith.minsi", {.integer = ~lowest}},
      {"arith.maximumf", {-INFINITY}},
      {"arith.minimumf", {INFINITY}},
      {"arith.maxnumf", {NAN}},
      {"arith.minnumf", {NAN}},
  };
  for (const auto &[name, identity] : identities)
    if (name == combiner)
      return identity;
  return std::nullopt;
}

Result<Reduction> Reduction::create(std::string_view combiner, ElementType type,
                                    double truncatedTerms) {
  std::optional<Number> identity = identityOf(combiner, precisionOf(type));
  if (!identity)
    return refuse("the checker cannot reduce with '" + std::string(combiner) +
                  "'");
  Reduction reduction;
  reduction.combine = *Operation::find(combiner, 2, type, type);
  reduction.type = type;
  reduction.truncatedTerms = precisionOf(type) == 24 ? truncatedTerms : 0;
  reduction.isFloatSum = combiner == "arith.addf" || combiner == "complex.add";
  reduction.identity = *identity;
  reduction.reset();
  return reduction;
}

void Reduction::reset() {
  total = identity;
  count = sumOfMagnitudes = sumOfSquares = 0;
  quantum = INFINITY;
}

void Reduction::add(const Number &term) {
  if (!isFloatSum) {
    total = combine(total, term, term);
    return;
  }
  double magnitude = std::abs(term.value.real()) + std::abs(term.value.imag());
  total.value += term.value;
  total.error += term.error;
  ++count;
  sumOfMagnitudes += magnitude;
  sumOfSquares += magnitude * magnitude;
  quantum = std::min(quantum, quantumOf(term.value));
}

Number Reduction::finish() const {
  if (!isFloatSum || count <= 1)
    return total;
  // No partial sum is larger than this. The second bound is for terms in a
  // random order, whose partial sums stay within 8 standard deviations.
  double reach = std::min(sumOfMagnitudes,
                          std::abs(total.value) + 8 * std::sqrt(sumOfSquares));
  // Multiples of the quantum that the type holds add exactly, in any order.
  double roundoff = unitRoundoff(type);
  if (total.error == 0 && reach * roundoff < quantum)
    return total;
  // A complex term takes two additions to each part.
  Number sum = total;
  sum.error += 2 * roundoff * reach * std::min(count, 4 * std::sqrt(count)) +
               truncationError(std::min(2 * count, truncatedTerms),
                               std::abs(total.value), std::sqrt(sumOfSquares));
  return sum;
}

} // namespace einsum::check
