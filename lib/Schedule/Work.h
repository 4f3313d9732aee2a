// What a kernel asks of the chip. CostModel.cpp counts it, and Timing.cpp turns
// it into a time.

#ifndef EINSUM_LIB_SCHEDULE_WORK_H
#define EINSUM_LIB_SCHEDULE_WORK_H

#include "einsum/Schedule/CostModel.h"

namespace einsum {

/// A barrier, and the wait for the first shared read after it.
constexpr double stepLatencyClocks = 70;
/// For addresses, counters and predicates.
constexpr double baseRegisters = 22;

/// What a block asks of its multiprocessor.
struct Demand {
  double mathClocks = 0, memoryPasses = 0, instructions = 0, l2Bytes = 0;

  Demand plus(const Demand &other, double times) const {
    return {mathClocks + times * other.mathClocks,
            memoryPasses + times * other.memoryPasses,
            instructions + times * other.instructions,
            l2Bytes + times * other.l2Bytes};
  }
};

struct CostModel::Work {
  double blocks = 1;
  /// Steps of the main loop along the last K axis, and along the others.
  double outerSteps = 1, innerSteps = 1;
  /// Terms in one tile, and sums in it, padding included.
  double terms = 1, sums = 1;
  Demand step, once;
  double dramBytes = 0;
  /// The share of the sectors that blocks touch that they also use.
  double sectorUse = 1;
  /// Terms for each byte of the term's inputs, over those of a usual tile.
  double reuse = 1;
  /// What its requests ask for, and the bytes of the sectors that each touches.
  double askedBytes = 0, touchedBytes = 0;
  /// Shared-memory passes of a whole block, with and without conflicts.
  double passes = 0, idealPasses = 0;
  double warps = 4, registers = baseRegisters;
  double stageBytes = 0, epilogueBytes = 0;
  /// Whether the main loop waits for loads that no pipeline hides.
  bool directLoads = false;
  bool asyncOnly = true;

  bool warpgroups = false;
  /// Whether the producer copies with its own threads, and what that takes.
  bool gathers = false;
  int64_t boxes = 0;
  double boxClocks = 0, producerInstructions = 0,
         producerRegisters = baseRegisters;
};

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_WORK_H
