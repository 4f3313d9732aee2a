// The second half of the search: which tile bits go to lanes and warps.

#ifndef EINSUM_LIB_SCHEDULE_THREADS_H
#define EINSUM_LIB_SCHEDULE_THREADS_H

#include "einsum/Schedule/Problem.h"

#include <vector>

namespace einsum {

/// Promising ways to fill in the threads of `tiled`, which has its axes and its
/// instruction. None if the instruction does not fit the tile.
std::vector<Schedule> proposeThreads(const Problem &problem,
                                     const Schedule &tiled);

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_THREADS_H
