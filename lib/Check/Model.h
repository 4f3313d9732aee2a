// Figures that are modelled from a launch's counts and a chip's datasheet.

#ifndef EINSUM_LIB_CHECK_MODEL_H
#define EINSUM_LIB_CHECK_MODEL_H

#include "Sampler.h"
#include "einsum/Schedule/Target.h"

namespace einsum::check {

/// The bytes of the step's operands and results. Partial sums and the two sides
/// of an added transposition are overhead, and are left out. `previous` is the
/// step before, or null.
double countOperandBytes(const BoundStep &step, const BoundStep *previous,
                         unsigned workspace);

/// The DRAM traffic of a step, if the blocks that wrote `written` are typical
/// of those that share the L2 cache at one time. An input that fits half the
/// cache is read once. A larger one is read again by each such set of blocks.
double modelTraffic(const BoundStep &step, const std::vector<Written> &written,
                    const Target &target);

/// The time of the step's useful arithmetic on the chip's best unit for it.
double arithmeticSeconds(const BoundStep &step, const Target &target);

/// Fills in the rest of a profile whose counters and bytes are known.
void completeModel(LaunchProfile &profile, const BoundStep &step,
                   const Target &target);

} // namespace einsum::check

#endif // EINSUM_LIB_CHECK_MODEL_H
