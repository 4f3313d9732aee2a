// What a launch or a whole call computes and moves, and the cost model's time
// for it. --explain, the profile and Python's `totals` all report these.

#ifndef EINSUM_CHECK_TOTALS_H
#define EINSUM_CHECK_TOTALS_H

#include "einsum/Check/StepReader.h"

namespace einsum {
struct Target;
} // namespace einsum

namespace einsum::check {

struct Totals {
  double launches = 0, flops = 0;
  /// Each launch's operands, and its results, once. Links count as nothing.
  double bytesRead = 0, bytesWritten = 0;
  /// Modelled. NaN if a launch does not record a schedule that fits the target.
  double seconds = 0;
};

/// All zero if the launch has no outputs, since a call then skips it.
Totals totalOf(const BoundStep &step, const Target &target);

/// Over every trip of every loop of one call, on the variant's own target.
Result<Totals> totalOf(StepReader &steps, size_t variant,
                       std::span<const int64_t> symbols);

/// The time of the launch's useful FLOPs at the cost model's rate for them.
double arithmeticSeconds(const BoundStep &step, const Target &target);

} // namespace einsum::check

#endif // EINSUM_CHECK_TOTALS_H
