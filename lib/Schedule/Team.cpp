#include "einsum/Schedule/Team.h"

#include "Work.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace einsum;

static Target cutDown(Target target) {
  bool hasClusters = target.has(Feature::Clusters);
  target.multiprocessors = hasClusters ? maxPeers : 1;
  target.l2BytesPerSecond =
      target.multiprocessors * l2BytesPerClock * target.clockHz;
  target.reached.matrix = 1;
  target.reached.launchSeconds =
      (hasClusters ? clusterBarrierClocks : stepLatencyClocks) / target.clockHz;
  return target;
}

Machine einsum::teamOn(const Machine &machine) {
  static const auto teams = llvm::map_to_vector(allTargets(), cutDown);
  return {.target = &teams[machine.target - allTargets().begin()],
          .sharedBytes = std::min(machine.sharedBytes, portableSharedBytes),
          .warpgroups = false,
          .resident = 1};
}

double einsum::estimateSecondsInTeam(const LaunchWork &work,
                                     const Machine &machine) {
  const Target &team = *teamOn(machine).target;
  Rates rates = ratesOf(work, team);
  rates.bytes = team.l2BytesPerSecond;
  // With one block on each SM, nothing runs while that block waits: for its
  // first loads, and then for about as long as it works.
  return 2 * estimateSeconds(work, rates) - rates.launchSeconds +
         memoryLatencyClocks / team.clockHz;
}
