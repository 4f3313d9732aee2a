// The last part of the search: which operands pass through shared memory.

#ifndef EINSUM_LIB_SCHEDULE_STAGING_H
#define EINSUM_LIB_SCHEDULE_STAGING_H

#include "einsum/Schedule/Select.h"

namespace einsum {

/// Fills in all that follows the threads of `schedule`. It stages no link.
Candidate chooseStaging(const Problem &problem, const Machine &machine,
                        const CostModel &model, Schedule schedule);

/// ptxas uses all the registers that it is allowed, and spills if they are too
/// few. This many resident blocks leave it a margin over the estimate.
int safeResident(const Candidate &candidate);

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_STAGING_H
