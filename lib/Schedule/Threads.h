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

/// The same for a kernel of a chain, which has 2^warpBits warps even if some
/// must repeat the work of others. Some ways keep the warps off the axes in the
/// mask `laterSummed`.
std::vector<Schedule> proposeThreads(const Problem &problem,
                                     const Schedule &tiled, int warpBits,
                                     unsigned laterSummed);

/// Threads that hold the input `link` in the layout that it is `written` in, if
/// the instruction allows that.
std::optional<Schedule> adoptThreads(const Problem &problem,
                                     const Schedule &tiled, int link,
                                     const Layout &written);

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_THREADS_H
