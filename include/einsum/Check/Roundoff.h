// How far the arithmetic of a plan's kernels can move their results, and how to
// keep one missing term in sight when sums are long. Plans must have their
// steps.

#ifndef EINSUM_CHECK_ROUNDOFF_H
#define EINSUM_CHECK_ROUNDOFF_H

#include "einsum/Check/Array.h"
#include "einsum/Plan/Step.h"

namespace einsum::check {

// The scale of a sum is its own size plus its spread, which is the root of the
// sum of its squared terms. Partial sums stay within a few times that.

/// Of `terms` additions that round to the nearest, relative to the scale. Such
/// errors add up like random steps, and this is many standard deviations.
double roundingError(double terms, ElementType type);

/// Of the factors of one product, as tensor cores take them, relative to the
/// scale.
double factorError(ElementType type, plan::Step::Precision precision);

/// What tensor cores lose of a sum of `terms` real products.
///
/// Against the power of two at or below the partial sum, each term loses less
/// than 2^-24, and each group of four or more another 2^-23. All losses may
/// have one sign, so they add up to 1.25 * 2^-24 of the mean partial sum for
/// each term. That mean is half the sum if terms are alike, and all of it if
/// one term stands out, which is then the spread too. If signs are random, the
/// losses stay below a quarter of this bound.
inline double truncationError(double terms, double size, double spread) {
  return terms * 0x1p-24 * (0.75 * size + 0.5 * spread);
}

/// The most real products that tensor cores may add one after another on the
/// way to a result, for `truncationError`.
Result<double> countTruncatedTerms(const plan::Function &function,
                                   std::span<const int64_t> symbols);

/// Zero if random inputs of full precision show one missing term. A sum may be
/// so long that its rounding errors are larger than a term. Inputs should then
/// be multiples of 2^-bits, which keeps that sum exact, and this gives the
/// bits.
Result<int> chooseInputBits(const plan::Function &function,
                            std::span<const int64_t> symbols);

/// Compares what two schedules of `function` wrote for the same random inputs,
/// allowing for another order of its sums.
Result<Comparison> compareSchedules(const plan::Function &function,
                                    std::span<const int64_t> symbols,
                                    int inputBits,
                                    std::span<const Array> actual,
                                    std::span<const Array> expected);

} // namespace einsum::check

#endif // EINSUM_CHECK_ROUNDOFF_H
