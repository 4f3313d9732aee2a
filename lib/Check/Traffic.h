// A launch's DRAM traffic, from the elements that simulated blocks wrote. It
// owes nothing to the cost model, so it can show where that model is wrong.

#ifndef EINSUM_LIB_CHECK_TRAFFIC_H
#define EINSUM_LIB_CHECK_TRAFFIC_H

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

} // namespace einsum::check

#endif // EINSUM_LIB_CHECK_TRAFFIC_H
