// Choosing a kernel's schedule.

#ifndef EINSUM_SCHEDULE_SELECT_H
#define EINSUM_SCHEDULE_SELECT_H

#include "einsum/Schedule/CostModel.h"

#include <vector>

namespace einsum {

struct Candidate {
  Schedule schedule;
  Estimate estimate;
};

/// The schedules that the search ends with, the fastest by the model first.
/// There is at least one, unless the kernel has too many operands for any.
std::vector<Candidate> rankSchedules(const Problem &problem,
                                     const Machine &machine,
                                     Pinned pinned = {});

/// The best schedule with the instruction and axes of `partial`, and its
/// threads if it has them. Chooses which operands to stage.
std::optional<Candidate> completeSchedule(const Problem &problem,
                                          const Machine &machine,
                                          const Schedule &partial,
                                          Pinned pinned);

} // namespace einsum

#endif // EINSUM_SCHEDULE_SELECT_H
