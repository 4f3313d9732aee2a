// A team is one launch that runs many small steps. It is one cluster, or one
// block where the chip has no clusters, and a barrier takes the place of the
// launch between two steps.

#ifndef EINSUM_SCHEDULE_TEAM_H
#define EINSUM_SCHEDULE_TEAM_H

#include "einsum/Schedule/Problem.h"
#include "einsum/Schedule/Roofline.h"

namespace einsum {

/// Every block of a team has this many bits of warps.
constexpr int teamWarpBits = 3;

/// What a step of a team runs on: a chip with an SM for each of the team's
/// blocks, on which starting a kernel costs a barrier.
Machine teamOn(const Machine &machine);

/// The time of a step of a team, before it has a schedule.
double estimateSecondsInTeam(const LaunchWork &work, const Machine &machine);

} // namespace einsum

#endif // EINSUM_SCHEDULE_TEAM_H
